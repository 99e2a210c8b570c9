import pytest
from order_batches import orders

import selbias_checks as sb


@pytest.fixture(scope="session")
def history():
    return [orders(week) for week in range(4)]


@pytest.fixture(scope="session")
def baseline(history):
    return sb.learn_baseline(history)


@pytest.fixture
def batch():
    return orders(4)
