"""The files of each distribution: in a wheel, an sdist, an environment or the project's source."""
