"""What a table's columns mean, in sentences for its legend or its caption."""

LEGEND = (
    "Scores are percent, mean ± deviation over folds. The interval is 95%, over specimens. "
    "Bold, or = beside the rank, marks a tie with the best (paired test, Holm-corrected). "
    "Tried counts a method's settings that were scored on these test images."
)
GAP = "Gap is the score less the published figure."
SEEDS = (
    "Seeds gives how many the score is a mean over, and the deviation between them, which the "
    "interval and the ties allow for."
)
TIMES = "Time is over all folds, and counts cached stages at their first cost."
REFERENCE_TIMES = (
    "The times of reference runs are only indicative: they were taken on another machine, "
    "which other work shared."
)
OVERVIEW_NOTE = (
    "Scores are percent. Each cell is the method at its defaults, or where marked * the best of "
    "its other settings. Columns differ in data and protocol, so compare down a column only."
)
PUBLISHED_ONLY_NOTE = (
    "These are the papers' figures. No run here has the full dataset under that protocol."
)
SCORES = (
    "Scores are percent, mean ± deviation over folds. Bold marks the best and its ties (paired "
    "test over specimens, Holm-corrected)."
)
BY_HEADING = {
    "#": "# is the rank, with = for a tie with the best.",
    "Protocol": "Protocol names how the images were prepared.",
    "Accuracy": "Accuracy is the share of test images that are right.",
    "Class mean": "Class mean is the mean recall of the classes.",
    "Macro F1": "Macro F1 is the mean F1 of the classes.",
    "Top-5": "Top-5 is the share of images whose class is among the five best.",
    "Per specimen": "Per specimen is the accuracy once each specimen's views are combined.",
    "Seeds": SEEDS,
    "Interval": "Interval is the score's 95% interval, over specimens.",
    "Published": "Published is the source paper's figure.",
    "Gap": GAP,
    "Tried": "Tried counts a method's settings that were scored on these test images.",
    "Time": TIMES,
    "Memory": "Memory is the peak of any fold.",
    "Run": "Run is the start of the stored run's id.",
    "Notes": "Notes gives what else the score rests on.",
}
