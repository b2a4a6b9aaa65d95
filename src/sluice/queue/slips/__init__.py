"""Mistakes with git that no check sees. `submit` sends them back, unless `--allow` names them."""
