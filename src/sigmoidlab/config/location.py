"""Where train.py and conf/ are: at the top of a checkout, or inside the package if it came as a wheel."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
HOME = _PACKAGE / "home" if (_PACKAGE / "home").is_dir() else _PACKAGE.parents[1]
