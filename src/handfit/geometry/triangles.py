"""Triangle meshes."""

import numpy as np

from handfit.core.compiled import Array, kernel
from handfit.geometry.vectors import cross, length, minus, row


@kernel
def vertex_normals(vertices: Array, faces: Array) -> Array:
    """Unit vectors (n, 3) toward the side from which the faces turn anticlockwise."""
    normals = np.zeros_like(vertices)
    for face in faces:
        first = row(vertices, face[0])
        normal = cross(minus(row(vertices, face[1]), first), minus(row(vertices, face[2]), first))
        for corner in face:
            for i in range(3):
                normals[corner, i] += normal[i]
    for index in range(len(normals)):
        normals[index] /= length(row(normals, index)) + 1e-15
    return normals
