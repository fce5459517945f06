"""Spline shapes and their symmetry, with NumPy, SciPy and OpenCV."""

import cv2
import numpy as np
from scipy import ndimage

CATMULL_ROM = np.array([[0, 2, 0, 0], [-1, 0, 1, 0], [2, -5, 4, -1], [-1, 3, -3, 1]]) / 2
WEIGHTS = np.vander(np.arange(50) / 50, 4, increasing=True) @ CATMULL_ROM
NEIGHBOURS = (np.arange(8)[:, None] + np.arange(-1, 3)) % 8


def outlines(genes, resolution):
    """Shape (n, 400, 2), in pixels, with pixel centres at the integers."""
    angles = np.arange(8) * np.pi / 4 + genes[:, 8:]
    controls = genes[:, :8, None] / 2 * np.stack([np.cos(angles), np.sin(angles)], axis=2)
    return ((WEIGHTS @ controls[:, NEIGHBOURS]).reshape(len(genes), -1, 2) + 0.5) * resolution - 0.5


def solid(bitmap):
    labels, count = ndimage.label(bitmap, np.ones((3, 3)))
    return (
        ndimage.binary_fill_holes(labels == 1 + np.bincount(labels.ravel())[1:].argmax()) if count else bitmap
    )


def topology(bitmap):
    """The parts, the holes, and the area of the smallest of them all."""
    parts = np.bincount(ndimage.label(bitmap, np.ones((3, 3)))[0].ravel())[1:]
    holes = np.bincount(ndimage.label(~np.pad(bitmap, 1))[0].ravel())[2:]
    return len(parts), len(holes), min([*parts, *holes], default=0)


def rasterize(genes, resolution=64):
    bitmaps = []
    rows, columns = np.arange(resolution)[:, None], np.arange(resolution)
    for outline in outlines(genes, resolution):
        (x0, y0), (x1, y1) = outline.T, np.roll(outline, -1, axis=0).T
        direction = (y0 <= rows).astype(int) - (y1 <= rows)
        crossing = x0 + (rows - y0) * (x1 - x0) / np.where(y1 == y0, 1, y1 - y0)
        winding = (direction[..., None] * (crossing[..., None] <= columns)).sum(axis=1)
        bitmaps.append(solid(winding != 0))
    return np.array(bitmaps)


def symmetry(bitmaps):
    scores = np.full(len(bitmaps), np.nan)
    for index, bitmap in enumerate(bitmaps.view(np.uint8)):
        contours, _ = cv2.findContours(bitmap, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        walks = [contour for contour in contours if len(contour) >= 5]
        if len(walks) == 1:
            points = walks[0].astype(float).view(complex).ravel()
            points -= points.sum() / len(points)
            half = len(points) // 2
            opposite = np.concatenate([points[half:], points[:half]])
            longer = np.maximum(np.maximum(abs(points), abs(opposite)), 1e-9)
            scores[index] = 1 / (1 + (abs(points + opposite) / longer).sum() / len(points))
    return scores
