import random
import tracemalloc

import pytest

from kuntur.errors import InputError
from kuntur.submit import Description
from kuntur.submit.builder import Builder


@pytest.mark.parametrize(
    ("statement", "arguments"),
    [
        ("queue", ["0:0:0::"]),
        ("n = 1\nQUEUE $(n) + 1", ["0:0:0::", "1:0:1::"]),
        ("queue 2 a in (x, y)", ["0:0:0:x:", "1:0:1:x:", "2:1:0:y:", "3:1:1:y:"]),
        ("queue a in [1::2] p q r s", ["0:1:0:q:", "1:3:0:s:"]),
        ("queue a in [:-1] (\np\n# a comment\nq, r\n)", ["0:0:0:p:", "1:1:0:q:"]),
        ("queue a, b from (\nx, y z\n\nalone\nu\tv\n)", ["0:0:0:x:y z", "1:1:0:alone:", "2:2:0:u:v"]),
        ("queue a b from rows", ["0:0:0:1:one", "1:1:0:#2:two"]),
        ("queue a from seq 5 6 |", ["0:0:0:5:", "1:1:0:6:"]),
        ("queue from table(sep=;) table", ["0:0:0:x y:z"]),
        ("queue a matching d*", ["0:0:0:d1.txt:", "1:1:0:d2.txt:", "2:2:0:data/:"]),
        ("queue a matching files d* d1*", ["0:0:0:d1.txt:", "1:1:0:d2.txt:"]),
        ("queue a matching dirs *", ["0:0:0:data/:"]),
        ("z = deep\nqueue a from (\n$(z)\nflat\n$(Process)\n)", ["0:0:0:deep:", "1:1:0:flat:", "2:2:0:2:"]),
        ("queue a in ()", []),
        ("queue a in (x)\nqueue\nqueue b in (y)", ["0:0:0:x:", "1:0:0::", "2:0:0::y"]),
    ],
)
def test_each_form_of_queue_gives_its_jobs(desk, statement, arguments):
    (desk.folder / "rows").write_text("1 one\n\n#2,two\n")
    (desk.folder / "table").write_text("a;b\nx y;z\n")
    (desk.folder / "data").mkdir()
    for name in ("d2.txt", "d1.txt"):
        (desk.folder / name).touch()
    assert desk.column(f"arguments = $(Process):$(Row):$(Step):$(a):$(b)\n{statement}", "Args") == arguments


def test_a_new_executable_starts_a_new_cluster(desk):
    jobs = desk.jobs("arguments = $(JobId)\nqueue 2\nqueue\nexecutable = /bin/ls\nqueue 2")
    assert [job["Args"] for job in jobs] == ["1.0", "1.1", "1.2", "2.0", "2.1"]
    assert [job["Cmd"] for job in jobs[2:4]] == ["/bin/sh", "/bin/ls"]


def test_functions_and_random_values_are_worked_out_for_each_job(desk):
    text = "n = $(Process) * 2\noutput = $INT(n,%02d)-$Fn(Item)\nqueue in (a.x, b.y, c.z, {d}.w)"
    assert desk.column(text, "Out") == ["00-a", "02-b", "04-c", "06-{d}"]
    assert len(set(desk.column("+R = $RANDOM_INTEGER(0,1000000000)\nqueue 10", "R"))) > 5


def test_a_job_keeps_only_what_differs_from_its_cluster(desk):
    description = Description.from_text("executable = /bin/sh\noutput = o.$(Process)\n+N = 1\nqueue 4")
    plan = next(description.clusters(desk.context()))
    assert plan.ad["Out"] == "o.0"
    assert list(plan.procs) == [{}, {"Out": "o.1"}, {"Out": "o.2"}, {"Out": "o.3"}]


def test_true_is_not_mistaken_for_the_1_of_the_cluster(desk):
    assert [repr(value) for value in desk.column("+V = $(Item)\nqueue in (1, true, 1.0, true)", "V")] == [
        "1",
        "True",
        "1.0",
        "True",
    ]


VARYING = [
    "request_gpus = $(x)",
    "request_cpus = $(x)",
    "request_licence = MY.N",
    "+N = $(x)",
    "request_tape = $(y)",
    "hold = $(x:0)",
    "output = $(y)",
    "input = $(y)",
    "initialdir = $(y)",
    "log = events",
    "transfer_input_files = $(z)",
    "max_retries = $(x)",
    "checkpoint_exit_code = $(x)",
    "gpus_minimum_memory = $(x)",
    "environment = A=$(x)",
    "+RequestCpus = 3",
    "requirements = Disk > $(Process)",
]


@pytest.mark.parametrize("seed", range(40))
def test_reusing_steps_gives_the_jobs_that_redoing_them_all_does(desk, monkeypatch, seed):
    rng = random.Random(seed)
    rows = [
        ",".join([rng.choice(["", "0", "2"]), rng.choice(["", "1"]), rng.choice(["", "a", "http://a"])])
        for _ in range(12)
    ]
    text = "\n".join([*rng.sample(VARYING, 6), "queue x,y,z from (", *rows, ")"])

    def texts():
        jobs = desk.jobs(text, check_files=False)
        return [
            {name: str(value) for name, value in job.items() if "Date" not in name and "Entered" not in name}
            for job in jobs
        ]

    quick = texts()
    next_job = Builder.next_job
    monkeypatch.setattr(Builder, "next_job", lambda builder: builder.begin_statement() or next_job(builder))
    assert quick == texts()


def test_memory_does_not_grow_with_the_number_of_jobs(desk):
    def peak(jobs):
        description = Description.from_text(f"executable = /bin/sh\narguments = $(Process)\nqueue {jobs}")
        tracemalloc.start()
        assert sum(1 for plan in description.clusters(desk.context()) for _ in plan.procs) == jobs
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(10) + 50_000 > peak(20_000)


def test_extra_lines_come_before_the_file_and_before_each_queue(desk):
    text = "executable = /bin/sh\na = $(a) file\narguments = $(a) $(b)\nb = lost"
    description = Description.from_text(text, before=["a = first"], after=["b = last"], queue="2")
    plan = next(description.clusters(desk.context()))
    assert (plan.ad["Args"], len(list(plan.procs))) == ("first file last", 2)
    with pytest.raises(InputError, match="both here and on the command line"):
        list(Description.from_text(f"{text}\nqueue", queue="2").clusters(desk.context()))


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace("\n", " \n\n"),
        lambda text: text.rstrip("\n"),
    ],
)
def test_files_saved_in_other_ways_give_the_same_jobs(desk, save):
    (desk.folder / "rows").write_bytes(save("Zoë 1\nJosé 2\n").encode())
    text = "executable = /bin/sh\noutput = año-$(who)\npriority = $(n)\nqueue who,n from rows\n"
    (desk.folder / "job.sub").write_bytes(save(text).encode())
    description = Description.from_file("job.sub")
    plan = next(description.clusters(desk.context()))
    assert (plan.ad["Out"], plan.ad["JobPrio"]) == ("año-Zoë", 1)
    assert list(plan.procs) == [{}, {"Out": "año-José", "JobPrio": 2}]
    assert description.findings == []
