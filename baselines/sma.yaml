title: SMA
source: Huynh and Elhamifar, Compositional Fine-Grained Low-Shot Learning  # Table II
published:
  finetuned:
    awa2: {zsl: 68.8, seen: 87.1, novel: 37.6, h: 52.5}
    cub: {zsl: 71.0, seen: 71.3, novel: 36.7, h: 48.5}
note: >-
  Its seen, novel and H scores are those of SGMA (Zhu et al., 2019), which the table does not cite.
