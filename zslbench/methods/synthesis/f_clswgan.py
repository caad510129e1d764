"""f-CLSWGAN: a conditional Wasserstein GAN with a classification loss on generated features.

Xian et al., "Feature Generating Networks for Zero-Shot Learning".
"""

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from zslbench.methods.base import Task
from zslbench.methods.critic import Critic
from zslbench.methods.generative import Adversarial, Generator
from zslbench.methods.learning import Batch, Objective
from zslbench.methods.pooled import Classifier, make_linear_classifier
from zslbench.methods.seen import Seen
from zslbench.training.cost_model import ProblemShape, TrainingCost
from zslbench.training.samplers import count_steps
from zslbench.training.softmax import SoftmaxClassifier

AUXILIARY_BATCH_SIZE = 100


class ClassifierGan(nn.Module):
    """A generator, its critic, and a frozen auxiliary classifier of the seen classes."""

    def __init__(self, task: Task, seen: Seen, method: "FClswgan") -> None:
        super().__init__()
        self.classification_weight = method.judge_weight
        self.seen_vectors = nn.Buffer(seen.vectors)
        self.auxiliary_classifier = _train_auxiliary_classifier(task, seen, method.judge_epochs)
        self.generator = Generator(seen.vectors.shape[1], seen, method.hidden)
        self.critic = Critic(task, method.hidden, method.lr)

    def compute_loss(self, batch: Batch) -> Tensor:
        """Update the critic on every minibatch, and return the generator's loss on the last."""
        class_vectors = self.seen_vectors[batch.labels]
        # This call comes first because autocast caches the cast weights. Those cast under
        # `no_grad` would have no gradients.
        fake = self.generator(class_vectors[-1])
        with torch.no_grad():
            critic_fakes = self.generator(class_vectors)
            for minibatch in zip(batch.features, critic_fakes, class_vectors, strict=True):
                self.critic.update(*minibatch)
        class_scores = self.auxiliary_classifier(fake).float()
        classification_loss = functional.cross_entropy(class_scores, batch.labels[-1])
        critic_score = self.critic(fake, class_vectors[-1]).mean()
        return self.classification_weight * classification_loss - critic_score


def _train_auxiliary_classifier(task: Task, seen: Seen, epoch_count: int) -> Classifier:
    center = torch.zeros_like(seen.features[0])
    softmax = SoftmaxClassifier(center, len(seen.classes), task.dtype, lr=1e-3, beta1=0.5)
    softmax.fit(seen.features, seen.labels, AUXILIARY_BATCH_SIZE, epoch_count)
    return make_linear_classifier(*softmax.get_parameters())


class FClswgan(Adversarial):
    judge_weight: float = Field(0.01, ge=0)
    """The weight of the auxiliary classifier's loss on generated features."""
    judge_epochs: int = Field(50, ge=1, le=1_000)
    """The number of epochs that the auxiliary classifier trains on real features."""

    def estimate_cost(self, size: ProblemShape) -> TrainingCost:
        step_count = count_steps(size.sample_count, AUXILIARY_BATCH_SIZE, self.judge_epochs)
        return super().estimate_cost(size) + TrainingCost.for_softmax(
            step_count, AUXILIARY_BATCH_SIZE, size.seen_class_count, size.channel_count
        )

    def learner(self, task: Task, seen: Seen) -> Objective:
        model = ClassifierGan(task, seen, self)
        return Objective(
            model.generator.parameters(),
            model.compute_loss,
            lambda: self.train_classifier_head(task, seen, model.generator),
            model,
        )
