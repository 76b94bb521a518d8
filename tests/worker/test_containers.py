"""Jobs under Apptainer, in an image that is built on the spot from this machine's shell."""

import re
import shutil
import subprocess

import pytest
from harness.pool import HELD, USER_A, until
from harness.steps import slots, written

pytestmark = pytest.mark.skipif(not shutil.which("apptainer"), reason="apptainer (conda-forge) is not on PATH")


def build_image(pool):
    image = pool.work / "image"
    programs = ["/bin/sh", "/bin/cat", "/bin/sleep"]
    libraries = re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", *programs], text=True))
    for file in {*programs, *libraries}:
        (image / file[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, image / file[1:])
    for folder in ("etc", "tmp", "var/tmp", "proc", "sys", "dev"):
        (image / folder).mkdir(parents=True)
    (image / "etc/whose").write_text("the image's\n")
    return image


def test_a_job_runs_in_its_own_image_with_its_files_its_variables_and_its_signal(pool):
    image = build_image(pool)
    subprocess.run(["apptainer", "--quiet", "build", pool.work / "tools.sif", image], check=True)
    pool.write(
        "job.sh",
        """
        #!/bin/sh
        cat /etc/whose words
        echo "$GREETING|$1|$PWD|$_CONDOR_SCRATCH_DIR"
        echo made > result
        exit 255
    """,
    )
    pool.write("words", "from the user\n")
    pool.start()
    assert slots(pool, "HasContainer", "HasSIF") == ["true true"]
    job = pool.submit("""
        executable = job.sh
        arguments = "'two words'"
        environment = "GREETING='$HOME `id`'"
        container_image = tools.sif
        container_target_dir = /srv
        should_transfer_files = YES
        transfer_input_files = words
        output = out
        error = err
        queue
    """)
    assert pool.finished(job, "ExitCode") == ["255"], pool.read("err")
    assert pool.read("out").splitlines() == ["the image's", "from the user", "$HOME `id`|two words|/srv|/srv"]
    assert (pool.read("result"), (pool.work / "result").owner()) == ("made\n", USER_A)

    pool.write("wait.sh", "#!/bin/sh\ntrap 'echo heard > signal; exit' USR1\necho > up\nwhile :; do sleep 0.1; done\n")
    job = pool.submit(
        f"executable = wait.sh\ncontainer_image = {image}\ntransfer_container = false\nkill_sig = SIGUSR1\nqueue"
    )
    written(pool, "up")
    pool.run("condor_rm", job)
    assert written(pool, "signal") == "heard"
    until(lambda: not pool.queued(job, "ProcId"), "the job to go")


def test_a_site_imposes_an_image_that_a_jobs_variables_cannot_open_up(pool):
    image = build_image(pool)
    pool.write("data/table", "bound\n")
    pool.start(f"""
        SINGULARITY_JOB = true
        SINGULARITY_IMAGE_EXPR = TARGET.SiteImage ?: "{image}"
        SINGULARITY_BIND_EXPR = "$(WORK)/data:/data, /absent"
    """)
    job = pool.submit("""
        executable = /bin/sh
        transfer_executable = false
        arguments = "-c 'cat /etc/whose /data/table; test -e /host/passwd'"
        environment = APPTAINER_BIND=/etc:/host
        should_transfer_files = YES
        output = out
        queue
    """)
    assert (pool.finished(job, "ExitCode"), pool.read("out")) == (["1"], "the image's\nbound\n")
    for commands in ("+SiteImage = 7", '+SiteImage = "/absent.sif"'):
        job = pool.submit(f"executable = /bin/true\n{commands}\nqueue")
        pool.reaches(job, HELD)
        assert "image" in pool.queued(job, "HoldReason")[0]
    job = pool.submit("executable = /bin/true\ncontainer_target_dir = /srv,/etc:/host\nqueue")
    pool.reaches(job, HELD)
    assert "a comma or a colon" in pool.queued(job, "HoldReason")[0]
