"""Makes Ctrl-C prompt. Python sees a signal only between its own steps, and a kernel or a compile can be long."""

import os
import signal
import socket
import sys
import threading
import time

INTERRUPTED = 130
_GRACE_SECONDS = 1.0
_SHOW_CURSOR = "\x1b[?25h"


def exit_soon_after_ctrl_c() -> None:
    """The command first gets a second to unwind. Files are written atomically, so stopping harder loses nothing."""
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach())

    def watch() -> None:
        while signal.SIGINT not in receiver.recv(64):
            pass
        time.sleep(_GRACE_SECONDS)
        os.write(2, _SHOW_CURSOR.encode() * sys.stderr.isatty())
        os._exit(INTERRUPTED)

    threading.Thread(target=watch, daemon=True).start()
