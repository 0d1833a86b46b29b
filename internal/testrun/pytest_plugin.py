"""Writes down the result of each test as it happens, one JSON object a line. The last one of a test counts."""

import os
import sys
import tempfile
from json import dumps, load

import pytest

HOME = os.path.dirname(os.path.abspath(__file__))


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(args):
    # Remit asks for JUnit XML only as a fallback, for when this plugin is not loaded.
    args[:] = [arg for arg in args if arg != "--junitxml=" + os.path.join(HOME, "junit.xml")]


def pytest_configure(config):
    plugins = config.pluginmanager
    # The header names each plugin in this list.
    listed = getattr(plugins, "_plugin_distinfo", [])
    listed[:] = [entry for entry in listed if entry[0] is not sys.modules[__name__]]
    # Workers of xdist hand their results to the process that started them.
    if not hasattr(config, "workerinput"):
        plugins.register(Recorder(config))
    with open(os.path.join(HOME, "focus.json"), "rb") as f:
        files = load(f)
    if files:
        plugins.register(Focus(files))


@pytest.hookimpl(tryfirst=True)
def pytest_collection(session):
    """Hides the recorders from what the tests start, until this run is over."""
    # Under xdist this process runs no test, and its workers need the variables.
    if session.config.pluginmanager.has_plugin("dsession"):
        return
    environ, path = dict(os.environ), list(sys.path)
    for name in os.environ.pop("REMIT_ADDED", "").split():
        added = os.environ.pop("REMIT_ADDED_" + name, "")
        rest = os.environ.pop(name, "").replace(added, "", 1)
        if rest:
            os.environ[name] = rest
    sys.path[:] = [entry for entry in path if entry != HOME]

    def restore():
        os.environ.update(environ)
        sys.path.extend(entry for entry in path if entry == HOME)

    session.config.add_cleanup(restore)


class Recorder:
    def __init__(self, config):
        self.root = os.path.realpath(str(getattr(config, "rootpath", None) or config.rootdir))
        self.outcomes = {}
        # It is opened now, since a test may replace the file system with a fake.
        self.log = os.fdopen(tempfile.mkstemp(prefix="log.", dir=HOME)[0], "wb", 0)
        config.add_cleanup(self.log.close)

    def write(self, nodeid, outcome):
        file, _, name = nodeid.partition("::")
        self.log.write(dumps({"file": self.root + "/" + file, "name": name, "outcome": outcome}).encode() + b"\n")

    def pytest_collectreport(self, report):
        if report.failed:
            self.write(report.nodeid.partition("::")[0], "failed")

    def pytest_runtest_logstart(self, nodeid):
        self.write(nodeid, "failed")

    def pytest_runtest_logreport(self, report):
        if self.outcomes.get(report.nodeid) == "failed":
            return
        # A strict xfail that passes has only its text to show for it.
        strict = isinstance(report.longrepr, str) and report.longrepr.startswith("[XPASS(strict)]")
        if report.skipped or strict or hasattr(report, "wasxfail"):
            self.outcomes[report.nodeid] = "skipped"
        elif report.failed or report.passed and report.when == "call":
            self.outcomes[report.nodeid] = report.outcome

    def pytest_runtest_logfinish(self, nodeid):
        self.write(nodeid, self.outcomes.pop(nodeid, "skipped"))


class Focus:
    def __init__(self, files):
        self.files = {os.path.realpath(file) for file in files}

    def excludes(self, path):
        path = os.path.realpath(str(path))
        # Before pytest 8, this file stands for its package.
        if os.path.basename(path) == "__init__.py":
            path = os.path.dirname(path)
        return path not in self.files and not any(file.startswith(path + os.sep) for file in self.files)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session):
        # What the command names is collected without asking pytest_ignore_collect.
        def wanted(arg):
            path = str(arg).partition("::")[0]
            return not (os.path.exists(path) and self.excludes(path))

        session.config.args[:] = filter(wanted, session.config.args)

    # Anything but None would overrule the other reasons to ignore a path. Pytest 7 renamed the parameter.
    if hasattr(pytest, "version_tuple"):

        def pytest_ignore_collect(self, collection_path):
            return self.excludes(collection_path) or None

    else:

        def pytest_ignore_collect(self, path):
            return self.excludes(path) or None

    def pytest_sessionfinish(self, session):
        no_tests_collected = 5
        if session.exitstatus == no_tests_collected:
            session.exitstatus = 0
