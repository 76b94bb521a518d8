import psutil


def daemon_of(pool, module):
    """The pid of the daemon that the pool's master runs from `module`."""
    (pid,) = (child.pid for child in psutil.Process(pool.master.pid).children() if child.cmdline()[-1:] == [module])
    return pid
