title: Dense attention and attribute grounding, after Composer's Table IV
metrics: [seen, novel, h]
settings:
  pretrained:
    datasets: [awa2, cub]
    methods: [no-attention, no-grounding, no-comp]
