"""What a notebook shows: training as it goes, and then a run or a sweep."""

import time
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from sigmoidlab.config.settings import Settings
from sigmoidlab.report.comparisons import sweep_page
from sigmoidlab.report.curves import own_curves
from sigmoidlab.report.page import Page, Section, Table
from sigmoidlab.runs.defaults import differences, run_title
from sigmoidlab.runs.folder import Run
from sigmoidlab.runs.scores import full_scores, results_table
from sigmoidlab.runs.sweep_folder import Sweep
from sigmoidlab.training.watcher import Start, Watcher

_SECONDS_BETWEEN_UPDATES = 0.2
# The report's own style would restyle the whole notebook. The classes keep a $ in a user's name a $.
_TEMPLATE = """<div class="tex2jax_ignore mathjax_ignore">
<h4>{{ page.title }}</h4>
{% for notice in page.notices %}<p><strong>{{ notice }}</strong></p>{% endfor %}
{% for section in page.sections %}
  <p><strong>{{ section.title }}.</strong> {{ section.text }}</p>
  {% for table in section.tables %}
  <div style="max-height: 30em; overflow: auto"><table style="margin-left: 0">
    <thead><tr>{% for name in table.header %}<th>{{ name }}</th>{% endfor %}</tr></thead>
    {% for row in table.rows %}<tr>{% for cell in row %}<td>{{ cell }}</td>{% endfor %}</tr>{% endfor %}
  </table></div>
  {% endfor %}
  {% for picture in section.pictures %}
  <img src="{{ picture.source }}" alt="{{ picture.caption }}" title="{{ picture.caption }}" width="420"
    style="display: inline-block; margin: 0">
  {% endfor %}
{% endfor %}
</div>"""


def run_html(run: Run) -> str:
    results = run.results
    page = Page(run_title(run.read_config()), [results["problem"]] if "problem" in results else [])
    if scores := full_scores(results):
        heading = f"epoch {results['best_epoch']} of {results['epochs']}"
        table = Table(*results_table(heading, scores, results["data"].get("positive")))
        page.sections.append(Section("Results", tables=[table]))
    if results.get("epochs", 0) > 1:  # one point is no curve
        page.sections.append(Section("Learning curves", pictures=own_curves(run)))
    return _html(page)


def sweep_html(sweep: Sweep) -> str:
    return _html(sweep_page(sweep))


def _html(page: Page) -> str:
    return Environment(autoescape=True, undefined=StrictUndefined).from_string(_TEMPLATE).render(page=page)


class Notebook(Watcher):
    """Prints what was decided, and keeps a progress bar that needs no widgets."""

    def __init__(self) -> None:
        from IPython.display import DisplayHandle  # only a notebook is sure to have it

        self.bar, self.has_bar = DisplayHandle(), False
        self.done, self.total, self.updated = 0.0, 0, 0.0

    def noted(self, notes: Sequence[str]) -> None:
        for note in notes:
            print(note)

    def run_started(self, start: Start) -> None:
        print("Samples:", start.samples)
        self._begin("Settings:", start.settings, start.epochs_done, start.epochs)

    def sweep_started(
        self, folder: Path, trials: int, epochs_done: int, epochs: int, settings: Settings
    ) -> None:
        self._begin(f"The first of {trials:,} trials:", settings, epochs_done, epochs)

    def advanced(self, epochs: float, accuracies: Sequence[float] = ()) -> None:
        self.done = min(self.done + epochs, self.total) if self.total > 0 else self.done + min(epochs, 1)
        if time.monotonic() - self.updated > _SECONDS_BETWEEN_UPDATES:
            self._update()

    def ended(self, trained: Run | Sweep) -> None:
        self._update()
        if isinstance(trained, Run) and (problem := trained.results.get("problem")):
            print(f"Warning: {problem}")  # the run may never be displayed

    def _begin(self, heading: str, settings: Settings, done: int, total: int) -> None:
        changes = [f"{key.removesuffix('.name')}={v}" for key, v in differences(settings.config).items()]
        print(heading, " ".join(changes) or "the defaults")
        self.done, self.total, self.has_bar = done, total, settings.trainer.enable_progress_bar
        if self.has_bar:
            self.bar.display(self._progress(), raw=True)

    def _update(self) -> None:
        self.updated = time.monotonic()
        if self.has_bar:
            self.bar.update(self._progress(), raw=True)

    def _progress(self) -> dict[str, str]:
        if self.total <= 0:  # there is no set end
            return {"text/plain": f"Epoch {self.done:,.0f}"}
        text = f"Epoch {self.done:,.0f} of {self.total:,}"
        bar = f'<progress value="{self.done:.2f}" max="{self.total}"></progress>'
        return {"text/plain": text, "text/html": f"{bar} {text}"}
