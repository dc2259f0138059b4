# Install with `.venv/bin/pre-commit install`, after `make test` has built the environment.
repos:
  - repo: local
    hooks:
      - id: lint
        name: ruff, mypy and import-linter
        entry: make lint
        language: system
        types: [python]
        pass_filenames: false
