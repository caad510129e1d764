title: LFGAA+SA, transductive
source: Huynh and Elhamifar, Compositional Fine-Grained Low-Shot Learning  # Table II
published:
  finetuned:
    awa2: {zsl: 68.1, seen: 90.3, novel: 50.0, h: 64.4}
    cub: {zsl: 67.6, seen: 79.6, novel: 43.3, h: 64.4}
    sun: {zsl: 61.5, seen: 34.9, novel: 20.8, h: 26.1}
note: >-
  Its seen, novel and H scores adapt to the test set, and its ZSL scores are the inductive ones. The
  printed H of 64.4 on CUB cannot follow from the accuracies; its authors give 56.2.
