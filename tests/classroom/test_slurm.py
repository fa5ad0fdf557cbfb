"""Against a real Slurm of one node, which listens on free ports and keeps everything in a temporary folder."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from attn_numba.classroom import slurm
from attn_numba.device import UnavailableError

ROOT = Path(__file__).parents[2]
SEARCH_PATH = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
PATIENCE = 600  # seconds; only a broken run waits this long

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MessageTimeout=60
KillWait=1
ReturnToService=2
NodeName=node NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=main Nodes=node Default=YES MaxTime=120 State=UP
"""


def ask(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE).stdout.strip()


def wait_until(condition, daemons=()):
    """False if a daemon ends first."""
    deadline = time.monotonic() + PATIENCE
    while all(daemon.poll() is None for daemon in daemons):
        if condition():
            return True
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return False


def free_ports():
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]


def stop(daemon):
    daemon.terminate()
    try:
        daemon.wait(20)
    except subprocess.TimeoutExpired:
        daemon.kill()
        daemon.wait()


def start(stack, folder):
    """Whether the node came up. It does not if another program has taken a port meanwhile."""
    log = stack.enter_context((folder / "log").open("a"))
    daemons = []

    def launch(*command):
        daemons.append(subprocess.Popen(command, stdout=log, stderr=log, cwd=folder))
        stack.callback(stop, daemons[-1])

    host = socket.gethostname().partition(".")[0]
    (folder / "slurm.conf").write_text(CONFIGURATION.format(host=host, ports=free_ports(), folder=folder))
    files = (f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed"))
    launch("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
    if not wait_until((folder / "munge.socket").exists, daemons):
        return False
    launch("slurmctld", "-D", "-c")
    launch("slurmd", "-D", "-N", "node")
    return wait_until(lambda: ask("sinfo", "--noheader", "--format=%T") == "idle", daemons)


@pytest.fixture(scope="module")
def cluster():
    for program in ("munged", "slurmctld", "slurmd", "sbatch"):
        if not shutil.which(program, path=SEARCH_PATH):
            pytest.skip(f"{program} is not installed")
    if os.geteuid():
        pytest.skip("only root can start slurmd")
    # Not tmp_path: the path of a socket must be short.
    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        folder = Path(name)
        for variable in [variable for variable in os.environ if variable.startswith(("SLURM_", "SBATCH_"))]:
            patch.delenv(variable)
        patch.setenv("PATH", SEARCH_PATH)
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        for _ in range(3):
            with ExitStack() as stack:
                if start(stack, folder):
                    yield
                    ask("scancel", "--partition=main")
                    wait_until(queue_is_empty)
                    return
        pytest.fail(f"Slurm did not start:\n{(folder / 'log').read_text()}")


@pytest.fixture(autouse=True)
def never_hang():
    def give_up(*_):
        pytest.fail("Slurm did not finish")

    before = signal.signal(signal.SIGALRM, give_up)
    signal.alarm(PATIENCE)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, before)


def queue_is_empty():
    return not ask("squeue", "--noheader")


@pytest.mark.slow
def test_the_gradebook_is_the_same_as_without_slurm(cluster, tmp_path):
    right = (ROOT / "solutions/00_start/scaled_add.py").read_text()
    answers = [right, right + "# again\n", "def broken(:\n", "import sys\nsys.exit(0)\n", "scaled_add = None\n"]
    for number, answer in enumerate(answers):
        (tmp_path / f"class/élève {number}").mkdir(parents=True)
        (tmp_path / f"class/élève {number}/scaled_add.py").write_text(answer)
    (tmp_path / "course.toml").write_text("format = 1\nseed = 77\n[exercises]\nscaled_add = 2\n")

    def grade(out, *options):
        command = ["grade", tmp_path / "class", "--course", tmp_path / "course.toml", "--out", out, *options]
        run = subprocess.run([sys.executable, "-m", "attn_numba", *command], cwd=ROOT, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout + run.stderr
        paths = [out / "grades.csv", out / "report.html", *(out / "feedback").iterdir()]
        return {path.name: path.read_text() for path in paths}

    spread = grade(tmp_path / "on the cluster", "--slurm", "--sbatch", "job-name=same")
    assert (
        ask("squeue", "--noheader", "--states=all", "--name=same", "--array", "--format=%T") == "COMPLETED\nCOMPLETED"
    )
    assert [line.split(",")[1] for line in spread["grades.csv"].splitlines()] == ["total", "2", "2", "0", "0", "0"]
    assert spread == grade(tmp_path / "here")


@pytest.mark.slow
def test_a_task_that_dies_spoils_no_other_and_leaves_its_log(cluster, tmp_path):
    def square(number):
        return os._exit(1) if number == 3 else number**2

    outcomes = dict(slurm.spread(square, range(6), tmp_path))
    assert [outcomes[number] for number in (0, 2, 4)] == [0, 4, 16]
    assert all(Path(outcomes[number].reason.partition("See ")[2]).is_file() for number in (1, 3, 5))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("option", "cause"), [("partition=nowhere", "(?i)invalid partition"), ("time=999", "PartitionTimeLimit")]
)
def test_a_job_that_cannot_run_is_named_and_not_left_in_the_queue(cluster, tmp_path, option, cause):
    with pytest.raises(UnavailableError, match=cause):
        list(slurm.spread(abs, [1], tmp_path, [option]))
    assert wait_until(queue_is_empty)


@pytest.mark.parametrize("option", ["short", "comment=one\ntwo", "time=", "array=1-9"])
def test_a_bad_option_is_refused(option):
    with pytest.raises(UnavailableError, match="option"):
        slurm.check([option])


def test_without_slurm_the_error_says_so(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UnavailableError, match="sbatch was not found"):
        slurm.check()
