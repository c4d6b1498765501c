from tests.api.conftest import pipelines  # noqa: F401
