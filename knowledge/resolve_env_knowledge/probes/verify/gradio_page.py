"""A page with an image input is served on loopback."""

import os
from urllib.request import ProxyHandler, build_opener

import gradio

app = gradio.Interface(lambda picture: picture, "image", "image")
address = app.launch(server_name="127.0.0.1", prevent_thread_lock=True, quiet=True)[1]
with build_opener(ProxyHandler({})).open(address, timeout=60) as reply:
    assert reply.status == 200
os._exit(0)  # The server's threads would keep the process alive.
