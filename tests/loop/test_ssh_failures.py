"""What the record says of a host that ssh cannot log in to."""

from tests.site import Site

# The first call closes its input and lingers, as a real ssh does for a moment when it gives up on a busy machine.
HASTY_SSH = """\
#!/bin/sh
[ -e "$0.called" ] || { touch "$0.called"; exec <&-; sleep 0.5; }
cat >/dev/null
printf 'WARNING:%.0s REMOTE HOST IDENTIFICATION HAS CHANGED!\\n' $(seq 20) >&2
echo "Host key verification failed." >&2
exit 255
"""


def test_the_reason_is_kept_when_ssh_ends_while_the_probe_is_piped_in(tmp_path):
    ssh = tmp_path / "ssh"
    ssh.write_text(HASTY_SSH)
    ssh.chmod(0o755)
    variables = {"ansible_ssh_executable": str(ssh), "ansible_python_interpreter": "python3"}
    site = Site(tmp_path, {"node-1": variables})

    site.sweep()

    reason = site.record().unknown["reach"]
    assert reason.endswith("HAS CHANGED! Host key verification failed.")
