# The hooks run the versions pinned in requirements/dev.txt, from .venv.
repos:
  - repo: local
    hooks:
      - id: venv
        name: update .venv
        entry: make --silent venv
        language: system
        always_run: true
        pass_filenames: false
        fail_fast: true
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix --force-exclude
        language: system
        types_or: [python, pyi]
        require_serial: true
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format --force-exclude
        language: system
        types_or: [python, pyi]
        require_serial: true
      - id: mypy
        name: mypy
        entry: .venv/bin/mypy
        language: system
        files: &package_files ^((cli|services|shared)/.*\.pyi?|pyproject\.toml)$
        pass_filenames: false
      - id: import-linter
        name: import-linter
        entry: .venv/bin/lint-imports
        language: system
        files: *package_files
        pass_filenames: false
