"""Hand the package metadata in settings.ini to setuptools."""

from configparser import ConfigParser
from pathlib import Path

from setuptools import setup

settings = ConfigParser(interpolation=None)
settings.read_string(Path(__file__).with_name("settings.ini").read_text("utf-8"))
metadata = settings["metadata"]


def lines(key: str) -> list[str]:
    return metadata[key].strip().splitlines()


setup(
    description=metadata["description"],
    license_expression=metadata["license"],
    install_requires=lines("requirements"),
    extras_require={
        "dask": lines("dask_requirements"),
        "dev": lines("dev_requirements"),
    },
)
