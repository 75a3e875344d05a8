"""Run pytest on Debian's kernel in QEMU: `python -m tests.containerlab.vm ARGUMENTS`.

containerlab cannot deploy on a kernel that was built without loadable modules. The guest has this
machine's files, read-only, and no network. Its Docker starts with the stand-in image.
"""

import compileall
import os
import re
import shlex
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from tests.containerlab.daemon import private_docker
from twin.backends.live.containerlab.plan import ensure_stand_in
from twin.backends.live.soft_roce.boot import cpio, unpacked_kernel

ROOT = Path(__file__).parents[2]
MODULES = "virtio_pci virtio_blk 9pnet_virtio 9p overlay crc32c_generic ext4 veth bridge"
MODULES += " ip_tables ip6_tables"
LONGEST_S = 3600
QEMU = """
setpriv --pdeathsig=KILL qemu-system-x86_64 -nodefaults -no-reboot -display none -serial stdio
-accel tcg,tb-size=1024 -smp 2 -m 4G -kernel vmlinux -initrd initramfs
-append 'console=ttyS0 quiet loglevel=1 panic=-1 mitigations=off no_timer_check'
-drive file=disk,format=raw,if=virtio,snapshot=on
-virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap
"""
INIT = """#!/busybox sh
b=/busybox
$b mkdir /host /scratch /new
for module in /modules/*; do $b insmod $module; done
$b mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 host /host
$b mount -t tmpfs tmpfs /scratch
$b mkdir /scratch/upper /scratch/work
$b mount -t overlay -o lowerdir=/host,upperdir=/scratch/upper,workdir=/scratch/work root /new
for kind in proc:proc sysfs:sys cgroup2:sys/fs/cgroup devtmpfs:dev tmpfs:run; do
  $b mount -t ${kind%:*} none /new/${kind#*:}
done
$b mkdir /new/dev/pts /new/dev/shm /new/run/docker-data
$b ln -s /proc/self/fd /new/dev/fd
$b mount -t devpts devpts /new/dev/pts
$b mount -t ext4 /new/dev/vda /new/run/docker-data
$b ip link set lo up
$b cp /busybox /job /new/run
exec $b switch_root /new /bin/sh /run/job
"""


def debian_files(folder):
    """Unpack the kernel and BusyBox. Neither is installed."""
    listed = subprocess.check_output(["apt-cache", "depends", "linux-image-amd64"], text=True)
    kernel = re.search(r"Depends: (linux-image-\S+)", listed)[1]
    subprocess.run(
        ["apt-get", "-qq", "-oAPT::Sandbox::User=root", "download", kernel, "busybox-static"],
        cwd=folder,
        check=True,
    )
    for package in folder.glob("*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, folder / "debian"], check=True)
    return folder / "debian"


def modules(root):
    """Each module's code, after that of the modules that it needs."""
    paths, found = {p.stem.replace("-", "_"): p for p in root.rglob("*.ko")}, {}

    def add(name):
        code = paths[name.replace("-", "_")].read_bytes()
        for other in filter(None, re.search(rb"\0depends=([^\0]*)", code)[1].decode().split(",")):
            add(other)
        found.setdefault(name, code)

    for name in MODULES.split():
        add(name)
    return list(found.values())


def job(arguments):
    kept = {k: v for k, v in os.environ.items() if k in ("PATH", "HOME") or k.startswith("TWIN_")}
    kept |= {"LANG": "C.UTF-8", "TWIN_TEST_DOCKER_DATA": "/run/docker-data"}
    # pytest would compile every module of every plugin again.
    kept["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    pytest = [sys.executable, "-m", "pytest", "--color=no", "-p", "no:cacheprovider", *arguments]
    command = shlex.join(["env", *(f"{k}={v}" for k, v in kept.items()), *pytest])
    return (
        f"cd {shlex.quote(str(ROOT))}\n{command}\necho pytest ended with "
        f"$?\n/run/busybox reboot -f\n"
    )


def prepare(folder):
    with private_docker(folder, folder / "data") as tools:
        ensure_stand_in(tools, print)
    subprocess.run(["mke2fs", "-qt", "ext4", "-d", "data", "disk", "4G"], cwd=folder, check=True)
    (folder / "vmlinux").write_bytes(unpacked_kernel(debian_files(folder)))


def boot(folder, arguments):
    """pytest's exit status."""
    # Compiling is slow under emulation, and the guest could not keep the result.
    for package in ("twin", "chaos"):
        compileall.compile_dir(ROOT / package, quiet=1)
    files = {f"modules/{n:02}.ko": code for n, code in enumerate(modules(folder / "debian"))}
    files |= {"init": INIT.encode(), "job": job(arguments).encode()}
    files["busybox"] = next(folder.glob("debian/**/bin/busybox")).read_bytes()
    (folder / "initramfs").write_bytes(cpio({k: (v, 0o755) for k, v in files.items()}))
    status = 1
    with subprocess.Popen(
        shlex.split(QEMU), cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    ) as guest:
        limit = threading.Timer(LONGEST_S, guest.kill)
        limit.daemon = True
        limit.start()
        for line in guest.stdout:
            print(line.decode(errors="replace").rstrip(), flush=True)
            if ended := re.match(rb"pytest ended with (\d+)", line):
                status = int(ended[1])
    return status


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="twin-vm-") as scratch:
        prepare(Path(scratch))
        sys.exit(boot(Path(scratch), sys.argv[1:]))
