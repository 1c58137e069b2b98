"""What the screen and the context give a model on dev rows, and whether it reads the target or the mood.

Usage: python benchmarks/accuracy.py DATA [MODEL]
"""

import sys
from dataclasses import replace
from pathlib import Path

import embodied
from embodied_core.evaluation.labelled import read_labelled
from embodied_core.evaluation.metrics import label_scores
from embodied_core.model.classifier import Classifier, sigmoid

# Model-written. Each sentence has two mentions, and only the named one is embodied.
PAIRS = {
    "Terrified, I bandaged my ankle while my heart pounded.": "heart",
    "Furious, he bumped his knee on the desk and clenched his fists.": "fist",
    "Tears filled her eyes as she rubbed cream into her elbow.": "eye",
    "I was so happy that a grin spread across my face while I washed my hands.": "face",
    "My stomach churned with dread as the nurse examined my foot.": "stomach",
    "She rolled her eyes and went on brushing her teeth.": "eye",
    "His jaw dropped when he saw the tattoo on my shoulder.": "jaw",
    "With the bag on my back, I felt my cheeks burn with shame.": "cheek",
    "I sobbed for hours with a lump in my throat and a cast on my leg.": "throat",
    "A chill ran down my spine as I pulled the hat over my ears.": "spine",
}


def main(data: Path, model: str | None = None) -> None:
    names = ("model-dev", "cheer-first-person-dev")
    dev = [row for name in names for row in read_labelled(data / "labelled" / f"{name}.jsonl.gz")]
    whole = Classifier.load(model)
    for title, classifier, rows in (
        ("as shipped", whole, dev),
        ("without the screen", replace(whole, screen=None), dev),
        ("without context", whole, [replace(row, context=()) for row in dev]),
    ):
        scores = label_scores([row.embodied for row in rows], classifier.predict(rows).embodied)
        print(f"{title}: macro F1 {scores['macro_f1']:.1f}")
    print(f"the screen dismisses {(sigmoid(whole.screen.logits(dev)) < whole.screen.cut).mean():.0%}")

    right = 0
    for sentence, part in PAIRS.items():
        found = [row["body_part"] for row in embodied.classify(sentence, model=model) if row["embodied"]]
        right += found == [part]
        if found != [part]:
            print(f"  {sentence} gives {found}")
    print(f"{right} of {len(PAIRS)} sentences have the right mention, and only it, embodied")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
