import os
import time

import law
import luigi

law.contrib.load("htcondor")
HERE = os.environ["ANALYSIS"]


class Squares(law.htcondor.HTCondorWorkflow, law.LocalWorkflow):
    seconds = luigi.IntParameter(default=0)

    def create_branch_map(self):
        return {0: 3, 1: 4}

    def output(self):
        return law.LocalFileTarget(f"{HERE}/after{self.seconds}/square{self.branch}.txt")

    def run(self):
        time.sleep(self.seconds)
        self.output().dump(str(self.branch_data**2), formatter="text")

    def htcondor_output_directory(self):
        return law.LocalDirectoryTarget(f"{HERE}/after{self.seconds}")

    def htcondor_use_local_scheduler(self):
        return True

    def htcondor_job_config(self, config, job_num, branches):
        config.custom_content.append(("getenv", "true"))
        return config
