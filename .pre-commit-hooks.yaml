- id: resolve-env
  name: resolve-env check
  description: Fail on pins that are known to break. Works offline.
  entry: resolve-env check
  language: python
  require_serial: true
  files: &inputs |
    (?x)(^|/)(
      [^/]*(requirements|constraints)[^/]*\.(txt|in|lock)
      |requirements/[^/]+\.(txt|in|lock)
      |(locks|lockfiles)/.+\.(txt|lock)
      |pyproject\.toml|pylock(\.[^./]+)?\.toml|uv\.lock|poetry\.lock
      |environment[^/]*\.ya?ml
      |pdm\.lock|Pipfile(\.lock)?|pixi\.(toml|lock)
      |[^/]*conda-lock\.ya?ml|conda-(linux|osx|win)-[^/]+\.lock
      |[^/]+\.ipynb|[^/]+\.[Dd]ockerfile|(Docker|Container)file([._-](?!.*(?<=\.)(dockerignore|md|txt|py|toml|ya?ml)$)[^/]+)?
    )$

- id: resolve-env-lock
  name: resolve-env lock
  description: Keep each lock current, for the target that it records. Uses the network.
  entry: resolve-env lock --refresh
  language: python
  pass_filenames: false
  files: *inputs

- id: resolve-env-constrain
  name: resolve-env constrain
  description: Keep the bounds for uv, Poetry, pixi or pip current. Uses the network.
  entry: resolve-env constrain
  language: python
  pass_filenames: false
  files: (^|/)(pyproject\.toml|pixi\.toml|[^/]*(requirements|constraints)[^/]*\.(txt|in))$
