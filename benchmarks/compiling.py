"""Compiles a function for a chip, with no device."""

import jax
import numpy as np
from pallas_fix.probe.compilers import devices
from pallas_fix.targets import TARGETS


def compile_for(target, function, arrays):
    mesh = jax.sharding.Mesh(np.array(devices(TARGETS[target], 1)), ("_",))
    where = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec())
    shapes = [jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=where) for x in arrays]
    with jax.sharding.use_abstract_mesh(mesh.abstract_mesh):
        jax.jit(function).lower(*shapes).compile()
