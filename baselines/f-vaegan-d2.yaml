title: f-VAEGAN-d2
code: zslbench.methods.synthesis.f_vaegan:FVaegan
slow: true
settings: {epochs: 600, lr: 1.0e-4}  # The release counts two passes as an epoch.
datasets:
  awa2: &awa {epochs: 240, lr: 1.0e-5, synthetic: 1800}
  awa1: *awa
  sun: {epochs: 800, lr: 1.0e-3, critic_weight: 1, synthetic: 400, head_lr: 5.0e-4}
  flo: {epochs: 1000, synthetic: 1200}
  cdigits: {epochs: 20, hidden: 256, lr: 0.001, checkpoints: 5}
quick: {epochs: 4, checkpoints: 2}
source: Huynh and Elhamifar, Compositional Fine-Grained Low-Shot Learning  # Table II
published_with: {select: oracle}  # `select` is that of the authors' release.
published_with_by_dataset:
  flo: {class_vectors: sentences}
published:
  pretrained:
    awa2: {zsl: 71.1, seen: 70.6, novel: 57.6, h: 63.5}
    cub: {zsl: 61.0, seen: 60.1, novel: 48.4, h: 53.6}
    sun: {zsl: 64.7, seen: 38.0, novel: 45.1, h: 41.3}
    flo: {zsl: 67.7, h: 64.6}
  finetuned:
    awa2: {zsl: 70.3, seen: 76.1, novel: 57.1, h: 65.2}
    cub: {zsl: 72.9, seen: 75.6, novel: 63.2, h: 68.9}
    sun: {zsl: 65.6, seen: 37.8, novel: 50.1, h: 43.1}
note: >-
  Its CUB scores use human captions as extra supervision. Its FLO scores are from the results table
  of akshitac8/tfvaegan.
