"""We lean on a few members that Numba and amqtt do not promise. These notice when one changes."""

import inspect
import threading

import numba
import numpy as np
import pytest

import powerctl
from powerctl.models.core.compiled import OPTIONS, cache_folder, is_cached, kernel
from powerctl.models.plant.atomics import atomic_add, atomic_load, atomic_store


def test_numba_still_leaves_out_reference_counting():
    def first(values):
        return values[1:][0]

    for options, counted in ((OPTIONS, False), (OPTIONS | {"_nrt": True}, True)):
        compiled = numba.njit(**options)(first)
        assert compiled(np.arange(3.0)) == 1
        assert ("NRT_" in compiled.inspect_llvm(compiled.signatures[0])) == counted


def test_a_kernel_serves_both_python_and_other_kernels():
    @kernel
    def doubled(value):
        return 2 * value

    @kernel
    def quadrupled(value):
        return doubled(doubled(value))

    assert quadrupled(3.0) == 12 and not doubled.for_python.signatures
    assert doubled(3.0) == 6


def test_numba_still_files_its_cache_where_we_look_for_it(site):
    powerctl.Emulator(site())
    assert is_cached() == (cache_folder() is not None)


def test_atomic_additions_from_two_threads_lose_none():
    @numba.njit(nogil=True)
    def count(counts):
        for _ in range(500_000):
            atomic_add(counts, 1, 1)
        return atomic_store(counts, 0, 7), atomic_load(counts, 0)

    counts = np.zeros(2, np.int64)
    assert count(counts) == (0, 7)
    threads = [threading.Thread(target=count, args=(counts,)) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert counts[1] == 1_500_000


def test_amqtt_still_has_the_members_that_our_broker_uses():
    broker = pytest.importorskip("amqtt.broker").Broker
    for name, parameters in (("_handle_message_delivery", 4), ("_matches", 3), ("_get_handler", 2)):
        assert len(inspect.signature(getattr(broker, name)).parameters) == parameters
    assert "self._subscriptions" in inspect.getsource(broker.__init__)
