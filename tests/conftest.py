"""Every behaviour test runs on each back end that the machine has."""

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=120,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("brief", settings.get_profile("seeded"), max_examples=40)
settings.register_profile("long", settings.get_profile("seeded"), max_examples=2000)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--require-gpu", action="store_true", help="fail, rather than skip, without a GPU"
    )
    parser.addoption("--fake-gpu", action="store_true", help="run the GPU tests on the fake device")
    parser.addoption(
        "--shuffle",
        type=int,
        default=0,
        metavar="SEED",
        help="the fake device runs work at random moments",
    )
    parser.addoption("--cpu-too", action="store_true", help="with --fake-gpu, keep the CPU's tests")


def pytest_configure(config):
    if config.option.fake_gpu and config.option.require_gpu:
        raise pytest.UsageError("--require-gpu means a real one, so not with --fake-gpu")
    if config.option.fake_gpu:
        import fake_device

        fake_device.install()
        fake_device.controls().fake_shuffle(config.option.shuffle)
    if config.option.require_gpu:
        from pygpuprim._runtime.devices import why_unusable

        if why_unusable():
            raise pytest.UsageError(f"--require-gpu: {why_unusable()}")


def pytest_generate_tests(metafunc):
    if "backend" in metafunc.fixturenames:
        from pygpuprim import _core

        on_gpu = [pytest.param(name, marks=pytest.mark.gpu) for name in ("streamed", "resident")]
        metafunc.parametrize("backend", [*_core.instruction_sets(), *on_gpu], indirect=True)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    import pygpuprim as gp

    def has(item, *markers):
        return any(item.get_closest_marker(marker) for marker in markers)

    if config.option.fake_gpu:
        unwanted = [
            i
            for i in items
            if has(i, "real_gpu") or not (config.option.cpu_too or has(i, "gpu", "fake_gpu"))
        ]
    else:
        unwanted = [item for item in items if has(item, "fake_gpu")]
    config.hook.pytest_deselected(items=unwanted)
    dropped = set(unwanted)
    items[:] = [item for item in items if item not in dropped]
    for item in items:
        if {"run_script", "run_python"} & set(item.function.__code__.co_names):
            item.add_marker(pytest.mark.own_process)
        if has(item, "gpu", "real_gpu") and not gp.is_available():
            item.add_marker(pytest.mark.skip(reason="no GPU"))


@pytest.fixture
def backend(request):
    from backends import Backend

    from pygpuprim import _core

    if request.param in _core.instruction_sets():
        _core.use_instruction_set(request.param)
    yield Backend(request.param)
    _core.use_instruction_set(_core.instruction_sets()[-1])


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture
def slow_cpu(monkeypatch):
    """Every call on host arrays, however small, is estimated to be faster on the GPU."""
    from pygpuprim import _core
    from pygpuprim._dispatch import estimate, placement

    work_of = placement._work_of
    monkeypatch.setattr(estimate, "gpu_ns", lambda *_: 0)
    monkeypatch.setattr(_core, "is_small", lambda *_: False)
    monkeypatch.setattr(placement, "_work_of", lambda *own: work_of(*own)._replace(core_ns=1e13))


@pytest.fixture(autouse=True)
def _fake_device_saw_no_fault(request):
    if not request.config.option.fake_gpu:
        yield
        return
    import fake_device

    import pygpuprim as gp

    before = fake_device.controls().fake_faults()
    yield
    gp.trim()
    assert fake_device.controls().fake_faults() == before
    assert not fake_device.controls().fake_has_context()


@pytest.fixture
def delay():
    """Keeps a stream busy for about a tenth of a second, on one multiprocessor."""
    import pygpuprim as gp
    from pygpuprim import _core

    if gp.devices()[0].name == "fake device":
        yield lambda stream: None
        return
    cell, warm = gp.empty(1, "u4"), gp.to_device([1.0])
    gp.sum(gp.saxpy(1, warm, warm), keepdims=True).item()  # loading a kernel may wait for the GPU

    def hold_up(stream):
        own = gp._runtime.streams.choose_stream(stream, 0)
        _core.busy_loop(own._capsule, cell._operand[1], 1, 3, 1, 50_000_000)

    yield hold_up
    gp.trim()
