import http.client
import json
import shutil
import signal
import socket
import threading
from contextlib import closing

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

import sigmoidlab
from sigmoidlab.cli import exits
from sigmoidlab.draw.server import Server
from sigmoidlab.draw.view import PAD, View
from sigmoidlab.errors import UserError
from sigmoidlab.models.logistic import LogisticRegression
from sigmoidlab.models.lstm import RowLSTM
from sigmoidlab.models.mlp import MLP

SEVEN = [(130, 70), (260, 65), (215, 150), (180, 245)]
ONE_AND_ZERO = (
    [(110, 60), (100, 240)],
    [(270 + 60 * np.sin(t), 150 - 90 * np.cos(t)) for t in np.linspace(0, 2 * np.pi, 17)],
)


def drawing(*strokes):
    picture = Image.new("L", PAD, "white")
    for stroke in strokes:
        ImageDraw.Draw(picture).line(stroke, "black", 18, "curve")
    return picture


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("draw")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name in ("SIGMOIDLAB_DATA", "XDG_STATE_HOME"):
            patch.setenv(name, str(folder / name))
        small = ["data=mnist_5k", "trainer.accelerator=cpu", "trainer.max_epochs=8", "model.hidden=[48,24]"]
        return sigmoidlab.train([*small, f"hydra.run.dir={folder}/run"])


@pytest.fixture
def model(run):
    return sigmoidlab.load(run)


@pytest.fixture
def server(model):
    with Server(View(model, "<b>run</b>")) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def request(server, path, body=None, **headers):
    connection = http.client.HTTPConnection(*server.server_address, timeout=10)
    connection.request("GET" if body is None else "POST", path, body, headers)
    with closing(connection), connection.getresponse() as reply:
        return reply.status, reply.headers, reply.read()


@pytest.mark.parametrize(
    ("strokes", "label"),
    [([SEVEN], "7"), (ONE_AND_ZERO, "10"), ([], "(blank)"), ([[(60, 150), (340, 150)]], "(unclear)")],
)
def test_the_server_answers_as_predict_does(server, model, strokes, label):
    picture = drawing(*strokes)
    answer = json.loads(request(server, "/read", picture.tobytes())[2])
    (expected,) = model.predict(picture)
    assert (answer["label"], answer["confidence"]) == (expected.label, expected.confidence)
    assert answer["label"] == label


def test_the_layers_are_the_textbooks_and_those_of_the_last_digit(model):
    answer = View(model, "run").read(drawing(*ONE_AND_ZERO))
    a = torch.tensor(answer["input"]) / 255
    for linear, shown in zip(model.network.linears, [*answer["layers"], answer["outputs"]], strict=True):
        a = torch.sigmoid(linear.weight @ a + linear.bias)
        assert shown == pytest.approx((a / a.sum() if len(a) == 10 else a).tolist(), abs=1e-5)
    assert (answer["digits"], a.argmax()) == (2, 0)


@pytest.mark.parametrize(
    ("build", "layers", "with_weights"),
    [
        (lambda: MLP(784, [300, 5]), [(300, 256), (5, 5)], 256),
        (lambda: MLP(784, [200] * 8, activation="relu", dropout=0.5), [(200, 128)] * 8, 128),
        (lambda: LogisticRegression(784, 10), [], 10),
        (lambda: RowLSTM([1, 28, 28], 6), [(6, 6)], 0),
        (lambda: torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(784, 10)), [], 0),
        (lambda: torch.nn.Sequential(torch.nn.Conv2d(1, 10, 28), torch.nn.Flatten()), [], 0),
    ],
    ids=["wide", "deep", "baseline", "lstm", "own linear", "own convolution"],
)
def test_each_kind_of_network_shows_what_it_can(model, build, layers, with_weights):
    model.network = build().eval().requires_grad_(False)
    view = View(model, "run")
    network, answer = view.describe(), view.read(drawing(SEVEN))
    assert [(layer["size"], layer["shown"]) for layer in network["layers"]] == layers
    assert [len(units) for units in answer["layers"]] == [shown for _, shown in layers]
    assert len(network["weights"]) == with_weights


def test_a_baseline_with_one_output_has_weights_for_both_classes(model):
    model.network, model.classes = LogisticRegression(784, 2).requires_grad_(False), ["3", "8"]
    against, towards = np.array(View(model, "run").describe()["weights"])
    w = model.network.linears[0].weight[0].numpy()
    assert towards == pytest.approx(100 * w / abs(w).max(), abs=0.51)
    assert (against == -towards).all()


@pytest.mark.parametrize(
    ("form", "classes", "cause"),
    [("table", "01", "a table"), ("picture", "01", "pictures other"), ("digit", "AB", "pictures other")],
)
def test_a_run_on_other_data_is_refused(model, form, classes, cause):
    model.data["form"], model.classes = form, list(classes)
    with pytest.raises(UserError, match=f"run was trained on {cause}.*data=mnist"):
        View(model, "run")


def test_an_autoencoder_and_a_port_in_use_are_refused(cli, run, train):
    autoencoder = train("model=autoencoder", "model.hidden=4", "model.code=2", "trainer.max_epochs=1")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "is an autoencoder" in cli("draw", autoencoder.folder, "--port", port).stderr
        assert f"Error: Port {port} cannot be used" in cli("draw", run.folder, "--port", port).stderr
    assert "highest port" in cli("draw", run.folder, "--port", 65536).stderr


def test_the_command_prints_its_address_and_ends_quietly_on_ctrl_c(cli, run, monkeypatch):
    monkeypatch.setattr(exits, "received", None)
    monkeypatch.setattr(Server, "service_actions", lambda self: exits._stop(signal.SIGINT, None))
    ended = cli("draw", run.folder)
    assert (ended.returncode, ended.stderr) == (0, "")
    assert ended.stdout.startswith("Open http://127.0.0.1:")


def test_only_the_page_and_its_endpoints_are_served_and_only_to_this_computer(server):
    assert server.server_address[0] == "127.0.0.1"
    status, headers, _ = request(server, "/", Host="localhost:8000")
    assert status == 200 and headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert request(server, "/page.html")[0] == request(server, "/network", b"")[0] == 404
    for path, body in (("/", None), ("/network", None), ("/read", b"")):
        assert request(server, path, body, Host="localhost.invalid")[0] == 403
    for length in ("0", "-1", "many", str(10**9)):
        assert request(server, "/read", b"", **{"Content-Length": length})[0] == 400


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_a_browser_draws_a_seven_and_asks_only_this_server(server):
    playwright = pytest.importorskip("playwright.sync_api")
    offline = [
        "--disable-background-networking",
        "--disable-component-update",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=offline)
        page, asked, complaints = browser.new_page(viewport={"width": 390, "height": 844}), [], []
        page.on("request", lambda request: asked.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))  # such as a breach of the policy
        page.on("pageerror", lambda error: complaints.append(error))
        page.goto(server.url)
        label = playwright.expect(page.locator("#label"))
        label.to_have_text("(blank)")
        assert page.inner_text("#run") == "<b>run</b> · 784 → 48 → 24 → 10 units"
        assert page.evaluate("document.documentElement.scrollWidth") == 390

        box = page.locator("#pad").bounding_box()
        first, *rest = np.array(SEVEN) * box["width"] / PAD[0] + (box["x"], box["y"])
        page.mouse.move(*first)
        page.mouse.down()
        for point in rest:
            page.mouse.move(*point, steps=3)
        label.to_have_text("7")  # before the pen is lifted
        page.mouse.up()
        colours = page.locator(".units > *").evaluate_all("all => all.map(unit => unit.style.background)")
        assert len(colours) == 48 + 24 and len(set(colours)) > 20

        page.locator(".units button").nth(5).hover()
        assert page.inner_text("#weights h2") == "Unit 6 weights"
        rgba = page.evaluate("[...$('#weights canvas').getContext('2d').getImageData(0, 0, 28, 28).data]")
        w = server.view.model.network.linears[0].weight[5].abs().numpy()
        assert rgba[3::4] == pytest.approx(255 * w / w.max(), abs=2.5)

        page.click("#clear")
        label.to_have_text("(blank)")
    assert {url.removeprefix(server.url) for url in asked} == {"", "network", "read"}
    assert not complaints
