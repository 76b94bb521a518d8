"""Every submit command, declared once."""

from __future__ import annotations

HONOURED = "honoured"
NO_EFFECT = "no effect"
REFUSED = "refused"


class Command:
    """One submit command.

    Of its `spellings`, the first that a file defines counts. A *plain* command only sets its attribute, according to
    its `kind`, and answers to that attribute's name too. Any other has a step of its own. One with a `universe` is
    read in that universe alone. A name with a `*` stands for a family.
    """

    __slots__ = ("attribute", "help", "is_plain", "kind", "name", "spellings", "support", "universe")

    def __init__(
        self, row: tuple[str, str, str, str], support: str = HONOURED, is_plain: bool = False, universe: str = ""
    ) -> None:
        spellings, self.kind, self.attribute, self.help = row
        words = spellings.split()
        self.name = next(filter(str.islower, words), words[0])
        self.spellings = (f"{spellings} {self.attribute}" if is_plain else spellings).lower().split()
        self.support = support
        self.is_plain = is_plain
        self.universe = universe


# Kinds: string; label, a string that loses its quotes; list; path, made absolute; boolean; integer; count, an integer
# that is not negative; size, with a unit; signal; expression.

_OWN_STEP = (
    ("universe JobUniverse", "string", "JobUniverse", "How the job is run."),
    ("remote_universe Remote_JobUniverse", "string", "Remote_JobUniverse", "The universe in the next pool."),
    ("executable Cmd", "path", "Cmd", "The program to run."),
    ("docker_image DockerImage", "label", "DockerImage", "The Docker image to run in."),
    ("container_image ContainerImage", "label", "ContainerImage", "The container image to run in."),
    ("shell", "string", "Arguments", "A line for /bin/sh, in place of executable and arguments."),
    ("arguments Args", "string", "Arguments", "The program's arguments."),
    ("arguments2", "string", "Arguments", "The arguments in the new syntax, beside an old-style line."),
    ("allow_arguments_v1", "boolean", "", "Lets arguments and arguments2 both appear."),
    ("environment env", "string", "Environment", "Variables for the job."),
    ("environment2", "string", "Environment", "The variables in the new syntax, beside an old-style line."),
    ("allow_environment_v1", "boolean", "", "Lets environment and environment2 both appear."),
    ("getenv get_env", "string", "Environment", "True, or patterns: which of your variables the job gets."),
    ("initialdir Iwd initial_dir job_iwd", "path", "Iwd", "The folder that the job's files are relative to."),
    ("input stdin", "string", "In", "The file that is standard input."),
    ("output stdout", "string", "Out", "The file that takes standard output."),
    ("error stderr", "string", "Err", "The file that takes standard error."),
    ("transfer_input TransferIn", "boolean", "TransferIn", "Whether standard input is sent to the worker."),
    ("transfer_output TransferOut", "boolean", "TransferOut", "Whether standard output is brought back."),
    ("transfer_error TransferErr", "boolean", "TransferErr", "Whether standard error is brought back."),
    ("stream_output StreamOut", "boolean", "StreamOut", "Bring standard output back as it is written."),
    ("stream_error StreamErr", "boolean", "StreamErr", "Bring standard error back as it is written."),
    ("hold", "boolean", "JobStatus", "Queue the job as held."),
    ("requirements", "expression", "Requirements", "What a slot must satisfy."),
    ("rank preferences", "expression", "Rank", "Which slots the job likes best; higher wins."),
    ("request_cpus RequestCpus", "expression", "RequestCpus", "Cores for the job."),
    ("request_memory RequestMemory", "size", "RequestMemory", "Memory for the job; a bare number is MB."),
    ("retry_request_memory", "size", "RetryRequestMemory", "Larger requests for a job that outgrew its memory."),
    ("retry_request_memory_increase", "size", "NextRequestMemory", "The step by which that request grows."),
    ("retry_request_memory_max", "size", "MaxRequestMemory", "The most that it grows to."),
    ("on_evict_checks TransformOnEvict", "list", "TransformOnEvict", "Changes to make to an evicted job."),
    ("transform_body_*", "string", "TransformBody_*", "One of those changes."),
    ("request_disk RequestDisk", "size", "RequestDisk", "Scratch space for the job; a bare number is KB."),
    ("request_gpus RequestGPUs", "expression", "RequestGPUs", "GPUs for the job."),
    ("request_*", "expression", "Request*", "How much of a site's own resource the job takes."),
    ("require_gpus RequireGPUs", "expression", "RequireGPUs", "What each GPU must satisfy."),
    ("gpus_minimum_capability GPUsMinCapability", "expression", "GPUsMinCapability", "Oldest GPU generation."),
    ("gpus_maximum_capability GPUsMaxCapability", "expression", "GPUsMaxCapability", "Newest GPU generation."),
    ("gpus_minimum_memory GPUsMinMemory", "size", "GPUsMinMemory", "Least memory on each GPU; a bare number is MB."),
    ("gpus_minimum_runtime GPUsMinRuntime", "expression", "GPUsMinRuntime", "Oldest CUDA runtime, such as 12.1."),
    ("image_size ImageSize", "size", "ImageSize", "A first guess at the job's memory use."),
    ("disk_usage DiskUsage", "size", "DiskUsage", "A first guess at the job's disk use."),
    ("transfer_executable TransferExecutable", "boolean", "TransferExecutable", "Whether the program is sent."),
    ("ShouldTransferFiles should_transfer_files", "string", "ShouldTransferFiles", "YES, NO or IF_NEEDED."),
    ("WhenToTransferOutput when_to_transfer_output", "string", "WhenToTransferOutput", "When output comes back."),
    ("transfer_input_files TransferInputFiles", "list", "TransferInput", "Files and folders to send."),
    ("transfer_output_files TransferOutputFiles", "list", "TransferOutput", "Files and folders to bring back."),
    ("transfer_output_remaps TransferOutputRemaps", "label", "TransferOutputRemaps", "New names for outputs."),
    ("skip_filechecks", "string", "", "True skips the checks of inputs and outputs; warn makes all checks advice."),
    ("on_exit_remove OnExitRemove", "expression", "OnExitRemove", "If false at exit, the job runs again."),
    ("on_exit_hold OnExitHold", "expression", "OnExitHold", "If true at exit, the job is held."),
    ("max_retries JobMaxRetries", "integer", "JobMaxRetries", "How often a failed job runs again."),
    ("retry_until", "expression", "OnExitRemove", "An exit code or a condition that ends the retries."),
    ("success_exit_code JobSuccessExitCode", "integer", "JobSuccessExitCode", "The exit code that is not retried."),
    ("accounting_group AccountingGroup", "string", "AcctGroup", "The group that is charged."),
    ("accounting_group_user AcctGroupUser", "string", "AcctGroupUser", "The user who is charged."),
    ("nice_user NiceUser", "boolean", "AcctGroup", "Run only where nobody else wants to."),
    ("concurrency_limits", "list", "ConcurrencyLimits", "Pool-wide counters that the job draws on."),
    ("concurrency_limits_expr", "expression", "ConcurrencyLimits", "The same list, worked out for each slot."),
    ("machine_count MachineCount node_count NodeCount", "integer", "MaxHosts", "Nodes of a parallel job."),
    ("x509userproxy", "path", "x509userproxy", "A grid proxy for the job."),
    ("use_x509userproxy", "boolean", "x509userproxy", "Give the job your usual grid proxy."),
    ("scitokens_file ScitokensFile", "path", "ScitokensFile", "A bearer token for the job."),
    ("use_scitokens use_scitoken", "string", "ScitokensFile", "True or auto: use $BEARER_TOKEN_FILE."),
    ("SubmitWarnEmptyMatches submit_warn_empty_matches", "boolean", "", "Warn of a pattern that matches nothing."),
    ("SubmitFailEmptyMatches submit_fail_empty_matches", "boolean", "", "Refuse a pattern that matches nothing."),
    ("SubmitAllowDuplicateMatches submit_allow_duplicate_matches", "boolean", "", "Let a file match twice."),
    ("SubmitWarnDuplicateMatches submit_warn_duplicate_matches", "boolean", "", "Warn if a file matches twice."),
    ("SubmitMatchDirectories submit_match_directories", "string", "", "Whether folders match: yes, no or only."),
    ("public_input_files PublicInputFiles", "list", "PublicInputFiles", "More inputs, sent like the others."),
    ("cron_window CronWindow deferral_window DeferralWindow", "expression", "DeferralWindow", "How late it may start."),
    ("cron_prep_time CronPrepTime deferral_prep_time DeferralPrepTime", "expression", "DeferralPrepTime", "Lead time."),
    ("notification JobNotification", "string", "JobNotification", "When to send mail."),
)

_PLAIN = (
    ("remote_grid_resource", "string", "Remote_GridResource", "The grid resource in the next pool."),
    ("log", "path", "UserLog", "The job's event log."),
    ("dagman_log", "path", "DAGManNodesLog", "A second event log, for the job's workflow."),
    ("dag_node_name", "string", "DAGNodeName", "The job's node in its workflow."),
    ("dagman_job_id", "count", "DAGManJobId", "The cluster of the job's workflow."),
    ("submit_event_notes", "string", "SubmitEventNotes", "A line for the submit event."),
    ("submit_event_user_notes", "string", "SubmitEventUserNotes", "Another line for the submit event."),
    ("priority prio", "integer", "JobPrio", "Order among your own jobs; higher starts first."),
    ("batch_name", "label", "JobBatchName", "Groups jobs in condor_q."),
    ("batch_id", "label", "JobBatchId", "Tells apart batches of one name."),
    ("description", "string", "JobDescription", "Shown by condor_q in place of the command."),
    ("project_name", "string", "ProjectName", "The project that the job belongs to."),
    ("jobset", "label", "JobSetName", "The set that the job belongs to."),
    ("periodic_hold", "expression", "PeriodicHold", "Holds the job once true."),
    ("periodic_hold_reason", "expression", "PeriodicHoldReason", "The reason that periodic_hold gives."),
    ("periodic_hold_subcode", "expression", "PeriodicHoldSubCode", "The subcode that periodic_hold gives."),
    ("periodic_release", "expression", "PeriodicRelease", "Releases the held job once true."),
    ("periodic_remove", "expression", "PeriodicRemove", "Removes the job once true."),
    ("periodic_vacate", "expression", "PeriodicVacate", "Evicts the running job once true."),
    ("on_exit_hold_reason", "expression", "OnExitHoldReason", "The reason that on_exit_hold gives."),
    ("on_exit_hold_subcode", "expression", "OnExitHoldSubCode", "The subcode that on_exit_hold gives."),
    ("leave_in_queue", "expression", "LeaveJobInQueue", "While true, the finished job stays in the queue."),
    ("allowed_job_duration", "expression", "AllowedJobDuration", "Most seconds for one attempt, with transfers."),
    ("allowed_execute_duration", "expression", "AllowedExecuteDuration", "Most seconds that the program may run."),
    ("kill_sig", "signal", "KillSig", "The signal that asks the job to stop."),
    ("remove_kill_sig", "signal", "RemoveKillSig", "The signal sent on removal."),
    ("hold_kill_sig", "signal", "HoldKillSig", "The signal sent on a hold."),
    ("kill_sig_timeout", "integer", "KillSigTimeout", "An older form of job_max_vacate_time."),
    ("job_max_vacate_time", "expression", "JobMaxVacateTime", "Seconds from the stop signal to SIGKILL."),
    ("max_job_retirement_time", "expression", "MaxJobRetirementTime", "Most seconds of grace before preemption."),
    ("job_lease_duration", "expression", "JobLeaseDuration", "Seconds that the job runs on while out of touch."),
    ("checkpoint_exit_code", "integer", "SuccessCheckpointExitCode", "The exit code that means a checkpoint."),
    ("transfer_checkpoint_files", "string", "TransferCheckpoint", "The files that make up a checkpoint."),
    ("preserve_relative_paths", "boolean", "PreserveRelativePaths", "Keep the folders in transferred names."),
    ("max_materialize", "integer", "JobMaterializeLimit", "The most of its jobs under way at once."),
    ("max_idle materialize_max_idle", "integer", "JobMaterializeMaxIdle", "The most that wait to start."),
    ("cuda_version", "string", "CUDAVersion", "The CUDA release that the worker's driver must support."),
    ("max_transfer_input_mb", "expression", "MaxTransferInputMB", "Most MB of input before the job is held."),
    ("max_transfer_output_mb", "expression", "MaxTransferOutputMB", "Most MB of output before the job is held."),
    ("core_size", "integer", "CoreSize", "The largest core dump, in bytes."),
    ("log_xml", "boolean", "UserLogUseXML", "Write the event log as XML."),
    ("job_machine_attrs", "string", "JobMachineAttrs", "Slot attributes to copy into the job's ad."),
    ("job_machine_attrs_history_length", "count", "JobMachineAttrsHistoryLength", "How many attempts' are kept."),
    ("erase_output_and_error_on_restart", "boolean", "EraseOutputAndErrorOnRestart", "Empty both at a restart."),
    ("output_destination", "string", "OutputDestination", "A URL for all the output."),
    ("transfer_plugins", "string", "TransferPlugins", "The job's own programs for URL schemes."),
    ("docker_network_type", "string", "DockerNetworkType", "The network of a Docker job."),
    ("docker_pull_policy", "string", "DockerPullPolicy", "When Docker fetches the image anew."),
    ("docker_override_entrypoint", "boolean", "DockerOverrideEntrypoint", "Run the program, not the entry point."),
    ("container_target_dir", "label", "ContainerTargetDir", "Where the sandbox appears in the container."),
    ("transfer_container", "boolean", "TransferContainer", "Whether the image is sent with the job."),
    ("run_as_owner", "boolean", "RunAsOwner", "Run under the submitter's account."),
    ("deferral_time", "expression", "DeferralTime", "The time at which the job starts."),
    ("output_directory", "path", "OutputDirectory", "A folder for all the output."),
    ("encrypt_input_files", "string", "EncryptInputFiles", "Inputs to encrypt on the way."),
    ("encrypt_output_files", "string", "EncryptOutputFiles", "Outputs to encrypt on the way."),
    ("want_io_proxy", "boolean", "WantIOProxy", "Let the job use condor_chirp."),
    ("notify_user", "string", "NotifyUser", "Where mail goes."),
    ("email_attributes", "list", "EmailAttributes", "Attributes to put in mail."),
)

_OWN_STEP_WITHOUT_EFFECT = (
    ("stream_input StreamIn", "boolean", "StreamIn", "Send standard input as it is read."),
    ("copy_to_spool CopyToSpool", "boolean", "", "Keep a copy of the program from the time of submission."),
    ("rendezvousdir rendezvous_dir rendezvousdirectory", "path", "", "A folder for authentication over NFS."),
    ("container_service_names ContainerServiceNames", "list", "ContainerServiceNames", "A container's services."),
    ("*_container_port", "integer", "*_ContainerPort", "The port of one such service."),
    ("*_oauth_permissions*", "string", "", "The scopes of an OAuth token."),
    ("*_oauth_resource*", "string", "", "The audience of an OAuth token."),
    ("*_oauth_options*", "string", "", "Further options of an OAuth token."),
)

_PLAIN_WITHOUT_EFFECT = (
    ("next_job_start_delay", "expression", "NextJobStartDelay", "Seconds to pause after this job starts."),
    ("keep_claim_idle", "expression", "KeepClaimIdle", "Seconds to keep the slot for a next job."),
    ("match_list_length", "integer", "LastMatchListLength", "How many past matches the ad lists."),
    ("starter_debug", "label", "JobStarterDebug", "The detail of a worker's log for this job."),
    ("starter_log", "path", "JobStarterLog", "Where that log goes."),
    ("manifest", "boolean", "ManifestDesired", "Record the sandbox and the environment."),
    ("manifest_dir", "string", "ManifestDir", "Where that record goes."),
    ("load_profile", "boolean", "LoadProfile", "On Windows, load the account's profile."),
    ("remote_initialdir", "string", "RemoteIwd", "The working folder on the worker."),
    ("skip_if_dataflow", "boolean", "SkipIfDataflow", "Skip the job if its outputs are newer than its inputs."),
    ("noop_job_exit_code", "expression", "NoopJobExitCode", "The exit code of a job that is not run."),
    ("noop_job_exit_signal", "expression", "NoopJobExitSignal", "The signal of a job that is not run."),
    ("dont_encrypt_input_files", "string", "DontEncryptInputFiles", "Inputs to send in the clear."),
    ("dont_encrypt_output_files", "string", "DontEncryptOutputFiles", "Outputs to send in the clear."),
    ("delegate_job_gsi_credentials_lifetime", "integer", "DelegateJobGSICredentialsLifetime", "A proxy copy's life."),
    ("aws_region", "string", "AWSRegion", "The region of s3:// URLs."),
    ("docker_send_credentials", "boolean", "DockerSendCredentials", "Send your registry login with the job."),
    ("mount_under_scratch", "label", "MountUnderScratch", "Folders that are private to the job."),
    ("want_job_networking", "boolean", "WantJobNetworking", "Whether the job needs a network."),
    ("jar_files", "string", "JarFiles", "The archives of a Java job."),
    ("parallel_script_shadow", "string", "ParallelScriptShadow", "A script for a parallel job's access point."),
    ("parallel_script_starter", "string", "ParallelScriptStarter", "A script for a parallel job's workers."),
    ("file_remaps", "expression", "FileRemaps", "Of the former standard universe: other names for files."),
    ("buffer_files", "expression", "BufferFiles", "Of the former standard universe: buffers by file."),
    ("buffer_size", "expression", "BufferSize", "Of the former standard universe: a buffer's size."),
    ("buffer_block_size", "expression", "BufferBlockSize", "Of the former standard universe: a block's size."),
    ("fetch_files", "string", "FetchFiles", "Of the former standard universe: files to copy whole."),
    ("compress_files", "string", "CompressFiles", "Of the former standard universe: files to compress."),
    ("append_files", "string", "AppendFiles", "Of the former standard universe: files to append to."),
    ("local_files", "string", "LocalFiles", "Of the former standard universe: files on the worker."),
    ("want_graceful_removal", "expression", "WantGracefulRemoval", "Give the job time to stop when it is removed."),
    ("stack_size", "expression", "StackSize", "The job's stack limit."),
    ("job_ad_information_attrs", "string", "JobAdInformationAttrs", "Attributes to log after each event."),
    ("ulog_execute_attrs", "string", "UserLogExecuteEventAttrs", "Slot attributes for the execute event."),
)

_OWN_STEP_REFUSED = (
    ("use_oauth_services UseOAuthServices", "list", "OAuthServicesNeeded", "Tokens to get from a credential daemon."),
    ("WantParallelScheduling", "boolean", "WantParallelScheduling", "Start a vanilla job on several nodes."),
    ("tool_daemon_arguments tool_daemon_args ToolDaemonArgs", "string", "ToolDaemonArguments", "The tool's arguments."),
)

_PLAIN_REFUSED = (
    ("container_is_common", "boolean", "ContainerIsCommon", "Share one copy of the image among jobs."),
    ("cron_minute", "string", "CronMinute", "The minutes of a repeating start."),
    ("cron_hour", "string", "CronHour", "The hours of a repeating start."),
    ("cron_day_of_month", "string", "CronDayOfMonth", "The dates of a repeating start."),
    ("cron_month", "string", "CronMonth", "The months of a repeating start."),
    ("cron_day_of_week", "string", "CronDayOfWeek", "The weekdays of a repeating start."),
    ("noop_job", "expression", "IsNoopJob", "If true, the job finishes without running."),
    ("encrypt_execute_directory", "boolean", "EncryptExecuteDirectory", "Encrypt the sandbox on disk."),
    ("primary_unix_group", "string", "PrimaryUnixGroup", "The group that the job runs under."),
    ("checkpoint_destination", "string", "CheckpointDestination", "A URL for checkpoints."),
    ("aws_access_key_id_file s3_access_key_id_file gs_access_key_id_file", "string", "EC2AccessKeyId", "A key's id."),
    (
        "aws_secret_access_key_file s3_secret_access_key_file gs_secret_access_key_file",
        "string",
        "EC2SecretAccessKey",
        "The secret of that key.",
    ),
    ("tool_daemon_cmd", "string", "ToolDaemonCmd", "A tool to run beside the job."),
    ("tool_daemon_input", "string", "ToolDaemonInput", "The tool's standard input."),
    ("tool_daemon_output", "string", "ToolDaemonOutput", "The tool's standard output."),
    ("tool_daemon_error", "string", "ToolDaemonError", "The tool's standard error."),
    ("suspend_job_at_exec", "boolean", "SuspendJobAtExec", "Stop the job at its start, for the tool."),
)

_JAVA = (("java_vm_arguments JavaVMArgs java_vm_args", "string", "JavaVMArguments", "Arguments for Java itself."),)

_GRID_OWN_STEP = (
    ("ec2_parameter_names EC2ParamNames", "list", "EC2ParamNames", "The exact names of further EC2 parameters."),
    ("ec2_parameter_*", "string", "EC2Param_*", "One such parameter."),
    ("ec2_tag_names EC2TagNames", "list", "EC2TagNames", "The exact names of an instance's tags."),
    ("ec2_tag_*", "string", "EC2Tag*", "One such tag."),
    ("WantNameTag", "boolean", "EC2TagName", "Name the instance after the executable."),
    ("cloud_label_names CloudLabelNames", "list", "CloudLabelNames", "The exact names of an instance's labels."),
    ("cloud_label_*", "string", "CloudLabel*", "One such label."),
    ("ec2_access_key_id", "path", "EC2AccessKeyId", "The file with an EC2 key's id."),
    ("ec2_secret_access_key", "path", "EC2SecretAccessKey", "The file with that key's secret."),
    ("gce_metadata GceMetadata", "list", "GceMetadata", "A Google instance's metadata."),
)

_GRID = (
    ("grid_resource", "string", "GridResource", "The other system: batch slurm, or condor ACCESS_POINT POOL."),
    ("batch_extra_submit_args", "string", "BatchExtraSubmitArgs", "More arguments for sbatch."),
    ("batch_project", "string", "BatchProject", "Slurm's account."),
    ("batch_queue", "string", "BatchQueue", "Slurm's partition."),
    ("batch_runtime", "expression", "BatchRuntime", "Slurm's time limit, in seconds."),
)

_OTHER_GRIDS = (
    ("arc_application", "string", "ArcApplication", "XML for an ARC job's application."),
    ("arc_data_staging", "string", "ArcDataStaging", "XML for an ARC job's staging."),
    ("arc_resources", "string", "ArcResources", "XML for an ARC job's resources."),
    ("arc_rte", "string", "ArcRte", "An ARC job's runtime environments."),
    ("ec2_ami_id", "string", "EC2AmiID", "An EC2 instance's image."),
    ("ec2_availability_zone", "string", "EC2AvailabilityZone", "An EC2 instance's zone."),
    ("ec2_block_device_mapping", "string", "EC2BlockDeviceMapping", "An EC2 instance's devices."),
    ("ec2_ebs_volumes", "string", "EC2ElasticBlockStorageVolumes", "An EC2 instance's volumes."),
    ("ec2_elastic_ip", "string", "EC2ElasticIp", "An EC2 instance's public address."),
    ("ec2_iam_profile_arn", "string", "EC2IamProfileArn", "An EC2 instance's profile, by ARN."),
    ("ec2_iam_profile_name", "string", "EC2IamProfileName", "An EC2 instance's profile, by name."),
    ("ec2_instance_type", "string", "EC2InstanceType", "An EC2 instance's size."),
    ("ec2_keypair", "string", "EC2KeyPair", "An EC2 instance's SSH key."),
    ("ec2_keypair_file ec2_key_pair_file", "path", "EC2KeyPairFile", "Where a new SSH key is saved."),
    ("ec2_security_groups", "string", "EC2SecurityGroups", "An EC2 instance's firewalls, by name."),
    ("ec2_security_ids", "string", "EC2SecurityIDs", "An EC2 instance's firewalls, by id."),
    ("ec2_spot_price", "string", "EC2SpotPrice", "The most to pay for an EC2 instance."),
    ("ec2_user_data", "string", "EC2UserData", "Text for an EC2 instance."),
    ("ec2_user_data_file", "path", "EC2UserDataFile", "A file for an EC2 instance."),
    ("ec2_vpc_ip", "string", "EC2VpcIp", "An EC2 instance's private address."),
    ("ec2_vpc_subnet", "string", "EC2VpcSubnet", "An EC2 instance's subnet."),
    ("gce_account", "string", "GceAccount", "The Google account."),
    ("gce_auth_file", "path", "GceAuthFile", "The Google credentials."),
    ("gce_image", "string", "GceImage", "A Google instance's image."),
    ("gce_json_file", "path", "GceJsonFile", "Further settings for a Google instance."),
    ("gce_machine_type", "string", "GceMachineType", "A Google instance's size."),
    ("gce_metadata_file", "path", "GceMetadataFile", "A file of metadata for a Google instance."),
    ("gce_preemptible", "boolean", "GcePreemptible", "Whether Google may end the instance."),
    ("azure_admin_key", "string", "AzureAdminKey", "An Azure instance's SSH key."),
    ("azure_admin_username", "string", "AzureAdminUsername", "An Azure instance's administrator."),
    ("azure_auth_file", "path", "AzureAuthFile", "The Azure credentials."),
    ("azure_image", "string", "AzureImage", "An Azure instance's image."),
    ("azure_location", "string", "AzureLocation", "An Azure instance's region."),
    ("azure_size", "string", "AzureSize", "An Azure instance's size."),
)

_VM_OWN_STEP = (
    ("vm_type JobVMType", "string", "JobVMType", "The hypervisor."),
    ("vm_memory JobVMMemory", "size", "JobVMMemory", "The guest's memory."),
    ("vm_vcpus JobVM_VCPUS", "integer", "JobVM_VCPUS", "The guest's cores."),
    ("vm_networking_type JobVMNetworkingType", "string", "JobVMNetworkingType", "The kind of the guest's network."),
)

_VM = (
    ("vm_checkpoint", "boolean", "JobVMCheckpoint", "Save the guest when it is evicted."),
    ("vm_networking", "boolean", "JobVMNetworking", "Give the guest a network."),
    ("vm_vnc", "boolean", "JobVMVNCConsole", "Give the guest a VNC console."),
    ("vm_macaddr", "string", "JobVM_MACADDR", "The guest's hardware address."),
    ("vm_no_output_vm", "boolean", "VMPARAM_No_Output_VM", "Leave the guest's disks behind."),
    ("vm_disk", "string", "VMPARAM_vm_Disk", "The guest's disks."),
    ("xen_kernel", "string", "VMPARAM_Xen_Kernel", "A Xen guest's kernel."),
    ("xen_initrd", "string", "VMPARAM_Xen_Initrd", "A Xen guest's first file system."),
    ("xen_root", "string", "VMPARAM_Xen_Root", "A Xen guest's root device."),
    ("xen_kernel_params", "label", "VMPARAM_Xen_Kernel_Params", "A Xen guest's kernel arguments."),
)

COMMANDS = {
    command.name: command
    for command in (
        *(Command(row) for row in _OWN_STEP),
        *(Command(row, is_plain=True) for row in _PLAIN),
        *(Command(row, NO_EFFECT) for row in _OWN_STEP_WITHOUT_EFFECT),
        *(Command(row, NO_EFFECT, is_plain=True) for row in _PLAIN_WITHOUT_EFFECT),
        *(Command(row, REFUSED) for row in _OWN_STEP_REFUSED),
        *(Command(row, REFUSED, is_plain=True) for row in _PLAIN_REFUSED),
        *(Command(row, NO_EFFECT, universe="java") for row in _JAVA),
        *(Command(row, NO_EFFECT, universe="grid") for row in _GRID_OWN_STEP),
        *(Command(row, is_plain=True, universe="grid") for row in _GRID),
        *(Command(row, NO_EFFECT, is_plain=True, universe="grid") for row in _OTHER_GRIDS),
        *(Command(row, NO_EFFECT, universe="vm") for row in _VM_OWN_STEP),
        *(Command(row, NO_EFFECT, is_plain=True, universe="vm") for row in _VM),
    )
}
BY_SPELLING = {spelling: command for command in COMMANDS.values() for spelling in command.spellings}
_FAMILIES = [command for command in COMMANDS.values() if "*" in command.name]


def command_for(name: str) -> Command | None:
    """The command, or the family of commands, that a line's lower-case `name` belongs to."""
    if name in BY_SPELLING:
        return BY_SPELLING[name]
    for family in _FAMILIES:
        core = family.name.strip("*")
        if core in name[1:] if family.name.startswith("*") else name.startswith(core):
            return family
    return None
