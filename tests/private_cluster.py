"""A two-node SLURM and a Podman service of the tests' own, in a network that holds nothing else."""

import contextlib
import ctypes
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from helpers import supervisor_in, wait_until

from paddock.runtime.spec import ProcessSpec

_CLONE_NEWNET = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)
BARE_IMAGE = "localhost/bare:1"
# With these, the bare image runs this machine's Python.
PYTHON_MOUNTS = [f"{each}:ro" for each in dict.fromkeys(["/usr", sys.base_prefix, sys.prefix])]

SLURM_CONF = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.sock,cred_expire=20
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/%n
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
MinJobAge=3600
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
KillWait=10
TaskProlog={folder}/prolog
GresTypes=gpu
NodeName=DEFAULT CPUs=3 RealMemory=16000 Gres=gpu:2
NodeName=n1 NodeHostname={host} NodeAddr=127.0.0.1 Port=17001
NodeName=n2 NodeHostname={host} NodeAddr=127.0.0.1 Port=17002
PartitionName=main Nodes=n1,n2 Default=YES State=UP MaxTime=9
PartitionName=graphics Nodes=n1,n2 State=UP
PartitionName=brief Nodes=n1,n2 State=UP MaxTime=1
"""
CONTAINERS_CONF = """
[containers]
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
tmp_dir = "{folder}/tmp"
[network]
network_config_dir = "{folder}/networks"
"""


def require(*programs):
    lacks = [each for each in programs if not shutil.which(each)] + ["root"] * (os.geteuid() != 0)
    if lacks:
        (pytest.fail if os.getenv("PADDOCK_REQUIRE_CLUSTER") else pytest.skip)(
            f"This needs {', '.join(lacks)}. .ci/run lists Debian's packages."
        )


def output_of(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


class Network:
    """A namespace with only loopback. What starts inside a `with` block stays in it."""

    def __init__(self):
        outside = _own_network()
        _check(_libc.unshare(_CLONE_NEWNET))
        self._inside, self._outside = _own_network(), []
        self.path = f"/proc/{os.getpid()}/fd/{self._inside}"
        output_of("ip", "link", "set", "lo", "up")
        # Without a second address, glibc would look up no IPv4 names.
        output_of("ip", "address", "add", "127.0.0.2/8", "dev", "lo")
        _move_to(outside)

    def __enter__(self):
        self._outside.append(_own_network())
        _check(_libc.setns(self._inside, _CLONE_NEWNET))
        return self

    def __exit__(self, *_):
        _move_to(self._outside.pop())


def _own_network():
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


def _move_to(descriptor):
    _check(_libc.setns(descriptor, _CLONE_NEWNET))
    os.close(descriptor)


def _check(status):
    if status:
        raise OSError(ctypes.get_errno(), "Cannot make or enter a network namespace")


@contextlib.contextmanager
def _services():
    """A short path, for their sockets, and a supervisor, so that none outlives the tests."""
    with (
        tempfile.TemporaryDirectory(prefix="cluster-", ignore_cleanup_errors=True) as folder,
        supervisor_in(Path(folder), restarts=0, stop_timeout_s=10) as supervisor,
    ):
        yield Path(folder), supervisor


@contextlib.contextmanager
def slurm_in(network):
    """Gives the variables that its clients need."""
    with _services() as (folder, supervisor):
        for name in ("state", "n1", "n2", "bin"):
            (folder / name).mkdir()
        host = socket.gethostname().partition(".")[0]
        (folder / "slurm.conf").write_text(SLURM_CONF.format(folder=folder, host=host))
        for index in range(4):
            output_of("mknod", folder / f"gpu{index}", "c", 1, 3)
        (folder / "gres.conf").write_text(
            f"NodeName=n1 Name=gpu File={folder}/gpu[0-1]\n"
            f"NodeName=n2 Name=gpu File={folder}/gpu[2-3]\n"
        )
        (folder / "prolog").write_text(
            "#!/bin/sh\necho export SLURM_TMPDIR=$PWD/$SLURMD_NODENAME\n"
        )
        (folder / "prolog").chmod(0o755)
        conf = {"SLURM_CONF": str(folder / "slurm.conf")}
        # The plugin drops that variable before it calls srun.
        (srun := folder / "bin/srun").write_text(
            f'#!/bin/sh\nSLURM_CONF={conf["SLURM_CONF"]} exec {shutil.which("srun")} "$@"\n'
        )
        srun.chmod(0o755)
        output_of("mungekey", "--create", "--keyfile", folder / "munge.key")
        files = {"key-file": "key", "socket": "sock", "pid-file": "pid", "seed-file": "seed"}
        options = [f"--{option}={folder}/munge.{suffix}" for option, suffix in files.items()]

        def are_idle():
            states = ["sinfo", "--noheader", "--partition=main", "--format=%D %t"]
            found = subprocess.run(states, env=os.environ | conf, capture_output=True, text=True)
            return found.stdout.strip() == "2 idle"

        with network:
            munged = ["munged", "--foreground", "--force", *options]
            supervisor.add(ProcessSpec("munge", munged, is_ready=(folder / "munge.sock").exists))
            supervisor.wait_until_ready()
            supervisor.add(ProcessSpec("controller", ["slurmctld", "-D", "-c"], conf))
            for node in ("n1", "n2"):
                supervisor.add(ProcessSpec(node, ["slurmd", "-D", "-N", node], conf))
            supervisor.wait_until_ready()
            wait_until(are_idle)
        yield {**conf, "PATH": f"{folder}/bin:{os.environ['PATH']}"}


@contextlib.contextmanager
def podman_in(network):
    """Gives the variables that its clients need, and the start of a `podman` command."""
    with _services() as (folder, supervisor):
        (conf := folder / "containers.conf").write_text(CONTAINERS_CONF.format(folder=folder))
        # It leaves files in its working folder.
        podman = ["env", f"--chdir={folder}", f"CONTAINERS_CONF={conf}", "podman"]
        podman += [f"--root={folder}/root", f"--runroot={folder}/run"]
        _import_bare_image(podman, folder / "bare")
        service = [*podman, "system", "service", "--time=0", f"unix://{folder}/api.sock"]
        with network:
            supervisor.add(ProcessSpec("podman", service, is_ready=(folder / "api.sock").exists))
            supervisor.wait_until_ready()
        try:
            yield {"DOCKER_HOST": f"unix://{folder}/api.sock"}, podman
        finally:
            output_of(*podman, "rm", "--all", "--force", "--time=0")
            subprocess.run(["umount", "--quiet", folder / "root/overlay"])


def _import_bare_image(podman, root):
    (root / "tmp").mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    for name in ("bin", "lib", "lib64"):
        (root / name).symlink_to(f"usr/{name}")
    import_image(podman, root, BARE_IMAGE)


def import_image(podman, root, name):
    archive = root.with_suffix(".tar")
    output_of("tar", "--create", "--file", archive, "--directory", root, ".")
    output_of(*podman, "import", "--change=ENV PATH=/usr/bin", archive, name)
    archive.unlink()


def in_containers(*roles):
    """Overrides that put these in the bare image."""
    mounts = ",".join(f"'{each}'" for each in PYTHON_MOUNTS)
    settings = f"image:'{BARE_IMAGE}',python:{shlex.quote(sys.executable)},mounts:[{mounts}]"
    return " ".join(f"site.containers.{role}={{{settings}}}" for role in roles)
