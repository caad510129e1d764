"""Composer+: an ensemble of a regularized dense attention and a kernel ridge classifier.

Novel classes take no part in training, so any class can be added later, from its attributes or
from example images.

    method          The hyperparameters, and the steps of the training.
    whitening       Projects the regions onto their partly whitened principal components.
    attention       The first branch: dense attention on those regions.
    attended        What the attention extracts for the second branch.
    kernel_ridge    The second branch: a closed-form classifier of those and the pooled features.
    ensemble        Trains both branches, scales their scores, and builds one `Recogniser`.
    hubness         Lowers the scores of novel classes that attract seen samples.
    examples        Conditions classes on shots or example images, in closed form.
    cost            Counts the operations, for the time estimate.
"""
