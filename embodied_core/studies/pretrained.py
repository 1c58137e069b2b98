"""Anyone's Hugging Face text classifier, behind the same face as the models that are trained here."""

from dataclasses import dataclass

import torch
import transformers

from embodied_core.errors import EmbodiedError
from embodied_core.studies.text_model import Ids, TextModel, TextSettings


@dataclass(frozen=True, kw_only=True)
class PretrainedSettings(TextSettings):
    max_length: int = 256
    precision: str = "fp32"
    multi_label: bool = False  # for a checkpoint whose config does not say so


class Pretrained(TextModel):
    def __init__(self, settings: PretrainedSettings) -> None:
        name = settings.encoder
        try:
            classifier, report = transformers.AutoModelForSequenceClassification.from_pretrained(
                name, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
            )
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        except (OSError, ValueError) as error:
            raise EmbodiedError(
                f"Cannot load the classifier {name}: {str(error).splitlines()[0]}\n"
                "Give a Hugging Face name that this machine can reach, or a local folder."
            ) from error
        config = classifier.config
        if report["missing_keys"] or config.problem_type == "regression":
            raise EmbodiedError(
                f"{name} has no trained layer that classifies a text: it may be a plain encoder. "
                "Give a sequence classifier, or train on it with --train and --encoder."
            )
        super().__init__([config.id2label[index] for index in range(config.num_labels)], settings)
        self.classifier, self.tokenizer = classifier, tokenizer
        self.multi_label = (
            settings.multi_label
            or config.problem_type == "multi_label_classification"
            or config.num_labels == 1
        )
        if tokenizer.pad_token is None:  # decoders have none
            tokenizer.pad_token, config.pad_token_id = tokenizer.eos_token, tokenizer.eos_token_id

    def logits(self, ids: Ids) -> torch.Tensor:
        batch = self.tokenizer.pad({"input_ids": ids}, return_tensors="pt")
        return self.classifier(**batch.to(self.classifier.device)).logits
