"""HTCondor's numbers for why a job is held or was evicted, as far as the queue gives them."""

USER_REQUEST = 1
JOB_POLICY = 3
JOB_POLICY_UNDEFINED = 5
SUBMITTED_ON_HOLD = 15
SPOOLING_INPUT = 16
UNWRITABLE_LOG = 22
SYSTEM_POLICY = 26
JOB_DURATION_EXCEEDED = 46
EXECUTE_DURATION_EXCEEDED = 47
JOB_POLICY_VACATE = 1000
SYSTEM_POLICY_VACATE = 1001
USER_VACATE = 1004
RECONNECT_FAILED = 1008
JOB_REMOVED = 1023

HOLD_NAMES = {
    0: "Unspecified",
    USER_REQUEST: "UserRequest",
    JOB_POLICY: "JobPolicy",
    4: "CorruptedCredential",
    JOB_POLICY_UNDEFINED: "JobPolicyUndefined",
    6: "FailedToCreateProcess",
    7: "UnableToOpenOutput",
    8: "UnableToOpenInput",
    9: "UnableToOpenOutputStream",
    12: "TransferOutputError",
    13: "TransferInputError",
    14: "IwdError",
    SUBMITTED_ON_HOLD: "SubmittedOnHold",
    SPOOLING_INPUT: "SpoolingInput",
    20: "MissedDeferredExecutionTime",
    21: "StartdHeldJob",
    UNWRITABLE_LOG: "UnableToInitUserLog",
    23: "FailedToAccessUserAccount",
    SYSTEM_POLICY: "SystemPolicy",
    32: "MaxTransferInputSizeExceeded",
    33: "MaxTransferOutputSizeExceeded",
    34: "JobOutOfResources",
    35: "InvalidDockerImage",
    36: "FailedToCheckpoint",
    JOB_DURATION_EXCEEDED: "JobDurationExceeded",
    EXECUTE_DURATION_EXCEEDED: "JobExecuteExceeded",
}
"""The keys of a job's NumHoldsByReason."""
