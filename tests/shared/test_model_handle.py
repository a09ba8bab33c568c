import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest

from tinct.runtime.model_handle import ModelHandle


def get_instance(handle):
    with handle.borrow_instance() as instance:
        return instance


@pytest.mark.parametrize("is_thread_safe", [True, False])
def test_model_is_loaded_on_first_use_and_reused(is_thread_safe):
    load = Mock(side_effect=object)
    handle = ModelHandle(load, is_thread_safe=is_thread_safe)
    assert load.call_count == 0
    assert get_instance(handle) is get_instance(handle)
    assert load.call_count == 1


def test_thread_safe_model_is_loaded_once_by_concurrent_users():
    load = Mock(side_effect=lambda: time.sleep(0.05) or object())
    handle = ModelHandle(load, is_thread_safe=True)
    with ThreadPoolExecutor(4) as pool:
        instances = set(pool.map(get_instance, [handle] * 4))
    assert (len(instances), load.call_count) == (1, 1)


@pytest.mark.parametrize(("is_thread_safe", "expected_count"), [(True, 1), (False, 2)])
def test_overlapping_users_share_only_thread_safe_instance(is_thread_safe, expected_count):
    load = Mock(side_effect=object)
    handle = ModelHandle(load, is_thread_safe=is_thread_safe)
    handle.preload_instances(2)
    assert load.call_count == expected_count
    with handle.borrow_instance() as first, handle.borrow_instance() as second:
        assert len({first, second}) == load.call_count == expected_count


@pytest.mark.parametrize("is_thread_safe", [True, False])
def test_failed_load_is_retried_on_next_use(is_thread_safe):
    handle = ModelHandle(Mock(side_effect=[OSError("unreadable"), "model"]), is_thread_safe=is_thread_safe)
    with pytest.raises(OSError, match="unreadable"):
        get_instance(handle)
    assert get_instance(handle) == "model"


def test_instance_is_returned_when_block_raises():
    handle = ModelHandle(object, is_thread_safe=False)
    expected = get_instance(handle)
    with pytest.raises(RuntimeError), handle.borrow_instance():
        raise RuntimeError
    assert get_instance(handle) is expected
