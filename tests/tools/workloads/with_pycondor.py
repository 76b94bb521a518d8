import subprocess
import time

from pycondor import Dagman, Job
from pycondor.utils import get_condor_version, get_queue

folders = {"submit": "submit", "log": "logs", "output": "out", "error": "out"}
dag = Dagman("factors", submit="submit")
factor = Job("factor", "/usr/bin/factor", dag=dag, retry=1, **folders)
for number in ("91", "1001"):
    factor.add_arg(number, name=number)
inner = Dagman("inner", submit="submit", dag=dag)
inner.add_parent(factor)
Job("last", "/bin/echo", arguments="done", dag=inner, **folders)
dag.build_submit(fancyname=False)

many = Job("many", "/bin/sleep", arguments=["600", "601"], requirements="false", **folders)
many.build_submit(fancyname=False, submit_options="-batch-name sleepers")
print("version", get_condor_version()[0])
print("listed", b"sleepers" in get_queue(submitter=subprocess.getoutput("id -un")))
subprocess.run(["condor_rm", "-constraint", 'JobBatchName == "sleepers"'], check=True)

while subprocess.getoutput("condor_q -af ClusterId"):
    time.sleep(0.2)
