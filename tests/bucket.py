"""A real S3 server (moto) on loopback, which can note, hold or refuse a request."""

import logging
import queue
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field

import fsspec
import psutil
import pytest
from moto.server import create_backend_app
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

PATIENCE_SECONDS = 300  # only a hang takes so long

STATUS = {"AccessDenied": 403, "InternalError": 500, "SlowDown": 503}


@dataclass
class HeldWrite:
    """It is never stored: its writer is about to be killed."""

    writer: psutil.Process
    dropped: threading.Event = field(default_factory=threading.Event)


class Bucket:
    url = "s3://bucket"

    def __init__(self):
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self.stored = []  # the key of every write that went through
        self._fault = None
        self._moto = create_backend_app("s3")
        self._server = make_server("127.0.0.1", 0, self._answer, threaded=True)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        self.endpoint = f"http://127.0.0.1:{self._server.port}"
        self.environment = {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ENDPOINT_URL_S3": self.endpoint,
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "secret-of-the-bucket",
            "AWS_DEFAULT_REGION": "us-east-1",
            "no_proxy": "127.0.0.1",
        }

    def _answer(self, environ, start_response):
        request = Request(environ, shallow=True)
        if code := self._fault and self._fault(request):
            body = f"<Error><Code>{code}</Code><Message>{code}</Message></Error>"
            return Response(body, STATUS[code], {"Connection": "close"})(environ, start_response)
        if request.method == "PUT":
            self.stored.append(f"s3:/{request.path}")
        return self._moto(environ, start_response)

    @contextmanager
    def failing(self, fault):
        """`fault` gives S3's error code for a request, or None to let it through."""
        self._fault = fault
        try:
            yield
        finally:
            self._fault = None

    @contextmanager
    def holding(self, pattern, *, after=0):
        """Lets `after` matching files through, and then holds every attempt to write the next one.

        Yields a function that waits for an attempt. A stage is then surely part-way, however slow the machine.
        """
        seen, attempts, every = {}, queue.Queue(), []

        def hold(request):
            if request.method != "PUT" or not re.search(pattern, request.path):
                return None
            seen.setdefault(request.path)
            if list(seen).index(request.path) != after:
                return None
            every.append(write := HeldWrite(_client(request)))
            attempts.put(write)
            write.dropped.wait(PATIENCE_SECONDS)
            return "AccessDenied"

        def next_writer(driver):
            for _ in range(PATIENCE_SECONDS):
                assert driver.poll() is None, driver.communicate()
                try:
                    return attempts.get(timeout=1).writer
                except queue.Empty:
                    continue
            pytest.fail("the stage never came to its write")

        try:
            with self.failing(hold):
                yield next_writer
        finally:
            for write in every:
                write.dropped.set()

    def upload(self, folder, name):
        self.fs.put(f"{folder}/", f"{self.url}/{name}/", recursive=True)
        return f"{self.url}/{name}"

    def download(self, url, folder):
        self.fs.get(f"{url}/", f"{folder}/", recursive=True)
        return folder

    def written(self, pattern):
        return [key for key in self.stored if re.search(pattern, key)]


def _client(request):
    ends = (request.environ["REMOTE_PORT"], int(request.environ["SERVER_PORT"]))
    sockets = psutil.net_connections("tcp4")
    return psutil.Process(next(s.pid for s in sockets if s.raddr and (s.laddr.port, s.raddr.port) == ends))


@pytest.fixture(scope="module")
def bucket():
    bucket = Bucket()
    with pytest.MonkeyPatch.context() as patch:
        for name, value in bucket.environment.items():
            patch.setenv(name, value)
        fsspec.get_filesystem_class("s3").clear_instance_cache()
        bucket.fs = fsspec.filesystem("s3", use_listings_cache=False)
        bucket.fs.mkdir(bucket.url)
        yield bucket
        bucket.fs.rm(bucket.url, recursive=True)
        bucket.fs.clear_instance_cache()
    bucket._server.shutdown()
