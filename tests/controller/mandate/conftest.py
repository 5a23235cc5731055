from tests.support.company import company_fixture  # noqa: F401
