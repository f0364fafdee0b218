"""Versions of the stages that methods share.

Raise one whenever its output changes: cache entries and runs that used it are then outdated.
`tests/test_versions.py` pins each stage's output to its number.
"""

STAGE_VERSIONS = {
    "images": 1,  # decoding, resizing and pose
    "segmentation": 2,  # counts for every run on specimens
    "descriptors": 1,
    "regions": 1,  # SIFT on a detector's regions
    "kmeans": 1,
    "neighbours": 1,
    "coding": 1,  # LLC and soft weights, and pooling
    "lasso": 1,
    "residuals": 1,  # PCA, mixtures, Fisher vectors and VLAD
    "trees": 1,
    "svm": 1,
    "tuning": 1,
}


def stage_versions(*stages: str) -> dict[str, int]:
    return {stage: STAGE_VERSIONS[stage] for stage in stages}
