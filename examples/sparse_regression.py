"""Tells tumours apart by few features: `python examples/sparse_regression.py`. It needs scikit-learn.

The data is the Breast Cancer Wisconsin (Diagnostic) set of Wolberg, Street and Mangasarian, which scikit-learn ships.
"""

import torch
from sklearn.datasets import load_breast_cancer
from torch.nn import functional

from opwright.torch import ProximalAdagrad

torch.manual_seed(0)
data = load_breast_cancer()
features, labels = torch.tensor(data.data, dtype=torch.float32), torch.tensor(data.target, dtype=torch.float32)
test, train = torch.randperm(len(labels)).tensor_split([len(labels) // 4])
features = (features - features[train].mean(0)) / features[train].std(0)

for l1 in (0.0, 0.003, 0.03):
    model = torch.nn.Linear(features.shape[1], 1)
    optimizer = ProximalAdagrad([{"params": [model.weight], "l1": l1}, {"params": [model.bias]}], lr=0.5)
    for _ in range(1000):
        optimizer.zero_grad()
        functional.binary_cross_entropy_with_logits(model(features[train])[:, 0], labels[train]).backward()
        optimizer.step()
    right = (model(features[test])[:, 0] > 0) == labels[test]
    zeros = (model.weight == 0).sum()
    print(f"l1 = {l1}: {zeros} of {features.shape[1]} weights are exactly 0, and {right.float().mean():.1%} are right")
print("The last model uses:", ", ".join(data.feature_names[model.weight[0].detach().numpy() != 0]))
