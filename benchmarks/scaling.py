"""How time grows with the number of images. There is no peer, so it prints a table of its own."""

from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.common import Comparison, Inputs, K, all_points, timed
from benchmarks.search import Truth
from harness import vision
from harness.features.describing import on_grid
from harness.features.preparing import prepare
from harness.parallel import thread_map
from harness_methods import coders, poolings
from harness_methods.bag_of_words import Llc
from harness_methods.ldc import Ldc


def run(inputs: Inputs) -> Iterator[Comparison]:
    train, test = inputs.views
    method = Llc()
    method.learn(train)
    coder = partial(coders.llc, words=vision.Codebook(method.encoders_[0].dictionary, 128))
    unseen = all_points(test, 100)
    flowers = inputs.flowers
    files, extraction = flowers.samples.at(flowers.folds[0].train), flowers.extraction
    print(
        "| Images | Descriptors | Extraction | LLC coding | Pooling | Index and search | Recall |"
    )
    print("|---" * 7 + "|")

    def row(count: int) -> str:
        def for_each_image(function: Callable[[int], object]) -> float:
            return timed(lambda: list(thread_map(function, range(count), inputs.threads)))[0]

        extracting = for_each_image(
            lambda i: len(on_grid(prepare(files[i], extraction), extraction))
        )
        found = [train.descriptors(i) for i in range(count)]
        coding, codes = timed(lambda: list(thread_map(coder, found, inputs.threads)))
        pooling = for_each_image(lambda i: poolings.maximum(codes[i], found[i].xy))
        base = all_points(train, count)
        building, index = timed(lambda: vision.build_index(base, threads=inputs.threads))
        searching, _ = timed(
            lambda: index.search(base, K, effort=Ldc.effort, threads=inputs.threads)
        )
        truth = Truth.of(base, unseen, inputs.threads)
        recall = truth.recall(index.search(truth.queries, K, effort=Ldc.effort).ids)
        times = " | ".join(
            f"{s:.2f} s" for s in (extracting, coding, pooling, building + searching)
        )
        return f"| {count} | {len(base):,} | {times} | {recall:.2f} |"

    row(2)  # compile
    for count in (len(train) // share for share in (8, 4, 2, 1)):
        print(row(count), flush=True)
    yield from ()
