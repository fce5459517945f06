"""The random streams of a batch. Those from 0 up belong to the emitters."""

START_STREAM, SEEDS_STREAM, SCHEDULER_STREAM, REPEATS_STREAM, PARENTS_STREAM, BREEDING_STREAM = range(
    2**32, 2**32 + 6
)
