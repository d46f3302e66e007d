"""Hooks into Pallas, so that a driver's launches are recorded and then run on the CPU."""

import contextlib
import functools
import importlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
from jax._src import config, source_info_util
from jax._src.interpreters import mlir
from jax._src.pallas.mpmd import mpmd_map_p
from jax._src.pallas.pallas_call import pallas_call_p

from . import interpreters, patching
from .launches import Call, Origin, backend_of, lowering_flags

if TYPE_CHECKING:
    from ..recording import Recording

# Module, function, and the names of its kernel and output parameters.
_LAUNCHERS = (
    ("", "pallas_call", "kernel", ("out_shape",)),
    ("", "kernel", "body", ("out_type",)),
    (".mosaic_gpu", "kernel", "body", ("out_type", "out_shape")),
)
_recording: "Recording | None" = None
_building: list[Origin] = []


def install() -> None:
    config.config.update("jax_traceback_filtering", "off")  # Refusals are placed by JAX's frames.
    config.config.update("jax_cpu_enable_async_dispatch", False)
    for suffix, name, kernel, outputs in _LAUNCHERS:
        wrap = functools.partial(_launcher, kernel=kernel, outputs=outputs, suffix=suffix)
        for package in ("jax.experimental.pallas", "jax.pallas"):
            patching.on_import(package + suffix, functools.partial(_replace, name=name, wrap=wrap))
    for primitive in (pallas_call_p, mpmd_map_p):
        primitive.bind = functools.partial(_bind, primitive)
        usual = mlir._lowerings[primitive].rule
        rule = functools.partial(_lower, primitive, usual)
        mlir.register_lowering(primitive, rule, platform="cpu", cacheable=False)
    importlib.import_module("jax.experimental.pallas")


@contextlib.contextmanager
def recording_into(recording: "Recording") -> Iterator[None]:
    """Record launches, and afterwards undo what the driver did to JAX's settings."""
    global _recording
    settings = dict(config.config.values)
    _recording = recording
    try:
        yield
    finally:
        with contextlib.suppress(Exception):  # The driver has been blamed already.
            jax.effects_barrier()
        _recording = None
        jax.set_mesh(None)
        for name, value in settings.items():
            if config.config.values[name] != value and name != "jax_num_cpu_devices":
                with contextlib.suppress(Exception):
                    config.config.update(name, value)


def _replace(module: Any, name: str, wrap: Callable[..., Any]) -> None:
    launcher = getattr(module, name)
    if not hasattr(launcher, "_pallas_fix"):
        setattr(module, name, wrap(launcher))


def _launcher(
    launcher: Callable[..., Any], kernel: str, outputs: tuple[str, ...], suffix: str
) -> Callable[..., Any]:
    """Mark each launch with its origin, and outlive an error in tracing its kernel."""

    @functools.wraps(launcher)
    def build(*args: Any, **options: Any) -> Any:
        recording = _recording
        if recording is None:
            return launcher(*args, **options)
        if not args and kernel not in options:  # Used as a decorator.
            launcher(**options)
            return lambda function: build(function, **options)
        function = args[0] if args else options[kernel]
        backend = backend_of(options.get("compiler_params"), options.get("mesh"))
        origin = recording.origin(function, "mosaic-gpu" if suffix else backend)
        launch = launcher(*args, **{**options, "interpret": origin})
        types = (
            args[1] if len(args) > 1 else next((options[o] for o in outputs if o in options), ())
        )

        def run(*operands: Any) -> Any:
            _building.append(origin)
            try:
                with _own_frames():
                    return launch(*operands)
            except Exception as error:
                # Go on with zeros, so that one broken kernel does not hide the others.
                if _recording is None or not _recording.refuse(origin, error):
                    raise
                return jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), types)
            finally:
                _building.pop()

        return run

    build._pallas_fix = True  # type: ignore[attr-defined]
    return build


@contextlib.contextmanager
def _own_frames() -> Iterator[None]:
    """In a backward pass, JAX would put every equation of a kernel at the forward call."""
    state = source_info_util._source_info_context
    outer, state.context = state.context, source_info_util.new_source_info()
    try:
        yield
    finally:
        state.context = outer


def _bind(primitive: Any, *operands: Any, **params: Any) -> Any:
    """Mark launches that were built some other way, or forced into an interpreter."""
    if _recording is not None and not isinstance(params["interpret"], Origin):
        if _building:
            params["interpret"] = _building[-1]
        else:
            [jaxpr, *_] = params.get("jaxprs") or [params["jaxpr"]]
            params["interpret"] = _recording.origin(jaxpr.debug_info.func_name, None)
    return type(primitive).bind(primitive, *operands, **params)


def _lower(primitive: Any, usual: Any, ctx: Any, *nodes: Any, **params: Any) -> Any:
    """Lowering sees each launch once, in its final form, also under `vmap` and cached `jit`s."""
    origin = params["interpret"]
    if _recording is None or not isinstance(origin, Origin):
        return usual(ctx, *nodes, **params)
    mesh = getattr(ctx.module_context.axis_context, "mesh", None)
    axes = tuple(mesh.shape.items()) if mesh is not None else ()
    call = Call(primitive, params, tuple(ctx.avals_in), lowering_flags(), axes)
    runnable = interpreters.runnable(call)
    if receive := _recording.launched(origin, call, runs=runnable is not None):

        def report(*operands: Any) -> list[Any]:
            jax.debug.callback(receive, *operands)
            return []

        mlir.lower_fun(report, multiple_results=True)(ctx.replace(avals_out=[]), *nodes)
    if runnable is not None:
        return usual(ctx, *nodes, **{**runnable.params, "interpret": True, "debug": False})
    return [mlir.full_like_aval(ctx, 0, aval) for aval in ctx.avals_out]
