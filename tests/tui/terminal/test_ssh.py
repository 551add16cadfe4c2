"""End-to-end sessions through a real sshd on the loopback address, and through tmux."""

import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest

from benchmarks.terminal import GDTUI, Terminal


def find_program(name):
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


def poll_until(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


@pytest.fixture(scope="module")
def ssh_command(tmp_path_factory):
    """Yield the command prefix that logs in to a temporary server."""
    sshd, directory = find_program("sshd"), tmp_path_factory.mktemp("ssh")
    if os.geteuid() == 0 and not Path("/run/sshd").is_dir() and not os.environ.get("CI"):
        pytest.skip("sshd needs the directory /run/sshd when it is run as root")
    for key in ("host", "user"):
        subprocess.run([find_program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", directory / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = {
        "ListenAddress": f"127.0.0.1:{port}",
        "HostKey": directory / "host",
        "AuthorizedKeysFile": directory / "user.pub",
        "AuthenticationMethods": "publickey",
        "PidFile": "none",
        "StrictModes": "no",
        "UsePAM": "yes" if os.geteuid() == 0 else "no",  # without PAM, an account with no password is refused
    }
    (directory / "config").write_text("".join(f"{name} {value}\n" for name, value in settings.items()))
    (directory / "known").write_text(f"[127.0.0.1]:{port} {(directory / 'host.pub').read_text()}")
    log_path = directory / "log"
    with subprocess.Popen([sshd, "-D", "-f", directory / "config", "-E", log_path]) as server:
        try:
            assert poll_until(lambda: log_path.exists() and "listening" in log_path.read_text()), log_path.read_text()
            options = (
                f"UserKnownHostsFile={directory / 'known'}",
                "BatchMode=yes",
                "IdentitiesOnly=yes",
                "IdentityAgent=none",
            )
            yield [
                find_program("ssh"),
                "-F",
                "none",
                "-i",
                directory / "user",
                "-p",
                str(port),
                *(f"-o{option}" for option in options),
                "127.0.0.1",
            ]
        finally:
            server.terminate()


def run_interactive_session(terminal):
    terminal.wait_for_text("q Quit")
    terminal.send_keys(" ")
    terminal.wait_until(lambda: (terminal.get_step() or 0) > 5)
    terminal.send_keys("l0.002")
    terminal.wait_for_text("Cancel")
    step_before_typing = terminal.get_step()
    terminal.wait_until(lambda: (terminal.get_step() or 0) > step_before_typing + 3)
    terminal.send_keys("\r")
    terminal.wait_for_text("rate 0.002 ")
    assert "4 Map" not in terminal.get_text()
    terminal.resize(120, 40)
    terminal.wait_for_text("4 Map")
    terminal.send_keys(" ")
    terminal.wait_for_text("paused")
    terminal.read_chunks(0.3)
    step = terminal.get_step()
    terminal.send_keys("q")
    terminal.wait_for_text(f"After {step:,} steps")


def test_session_over_ssh(ssh_command):
    with Terminal([*ssh_command, "-t", f"'{GDTUI}' --speed 30"], (80, 24)) as terminal:
        run_interactive_session(terminal)
        assert terminal.wait_for_exit() == 0


def test_killing_the_client_leaves_no_process(ssh_command, tmp_path):
    with Terminal([*ssh_command, "-t", f"echo $$ > '{tmp_path}/pid'; exec '{GDTUI}' --speed 30"]) as terminal:
        terminal.wait_for_text("q Quit")
        terminal.send_keys(" ")
        terminal.wait_for_text("playing")
        ps_command = ["ps", "-o", "args=", "-p", (tmp_path / "pid").read_text().strip()]

        def is_running():
            return GDTUI in subprocess.run(ps_command, capture_output=True, text=True).stdout

        assert is_running()
        terminal.process.kill()
        assert poll_until(lambda: not is_running())


def test_ssh_without_a_terminal_suggests_the_t_flag(ssh_command):
    result = subprocess.run([*ssh_command, f"'{GDTUI}'"], stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
    assert result.returncode == 2
    assert b"ssh -t" in result.stderr


def test_session_inside_tmux(tmp_path_factory):
    tmux = [find_program("tmux"), "-u", "-f", os.devnull, "-S", tmp_path_factory.mktemp("tmux") / "s"]
    # pyte lacks the scrolling shortcuts that tmux would use on an xterm.
    with Terminal([*tmux, "new", f"'{GDTUI}' --speed 30; sleep 60"], (80, 25), {"TERM": "linux"}) as terminal:
        try:
            run_interactive_session(terminal)
        finally:
            subprocess.run([*tmux, "kill-server"], check=False)
