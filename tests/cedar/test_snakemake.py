import pytest
from harness import htcondor

pytestmark = [pytest.mark.pool, pytest.mark.root]

SNAKEFILE = """
    rule all:
        input: "total.txt"

    rule square:
        output: "square{n}.txt"
        shell: "echo $(( {wildcards.n} * {wildcards.n} )) > {output}"

    rule total:
        input: expand("square{n}.txt", n=[3, 4])
        output: "total.txt"
        shell: "cat {input} > {output}"
"""


def test_a_workflow_runs_through_the_htcondor_executor(gateway):
    gateway.write("Snakefile", SNAKEFILE)
    snakemake = str(htcondor.version_24() / "snakemake")
    gateway.run(snakemake, "--executor", "htcondor", "--jobs", "2", "--seconds-between-status-checks", "1")
    assert gateway.read("total.txt") == "9\n16\n"
    assert gateway.lines("condor_history", "-af", "ExitCode") == ["0"] * 3
