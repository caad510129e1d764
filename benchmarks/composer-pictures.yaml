title: What Composer attends to and composes from, after its Figures 9 and 10
metrics: [zsl, seen, novel, h]
seeds: 1
settings:
  pretrained:
    datasets: [cub]
    methods: [composer]
figures: [illustrations]
