from harness import Images, Method, TrainingImages, hookimpl
from harness.arrays import Floats
from harness_methods._class_search import PerClassSearch
from harness_methods._classifiers import fit_svm
from harness_methods._parameters import Cost


class NbnnKernel(PerClassSearch):
    """The NBNN kernel: an image's mean margin for each class, into a linear SVM."""

    name = "nbnn-kernel"
    citation = "Tuytelaars, Fritz, Saenko & Darrell (2011), The NBNN Kernel"
    routines = (*PerClassSearch.routines, "svm", "tuning")

    C: Cost = "auto"

    def fit(self, train: TrainingImages) -> None:
        self.index_classes(train)
        margins = self.mean_distances(train, train)[:, 1]
        # The margins share a large offset, which would otherwise set the scale of C.
        self.offset_ = margins.mean(axis=0)
        self.svm_ = fit_svm(train, margins - self.offset_, self.C)

    def scores(self, images: Images) -> Floats:
        return self.svm_.scores(self.mean_distances(images)[:, 1] - self.offset_)


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [NbnnKernel]
