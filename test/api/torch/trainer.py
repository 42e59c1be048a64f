"""Hugging Face's Trainer, unchanged. It asks for Gloo, and must get Tutti under TORCH_TUTTI_REPLACE=gloo."""
import hashlib
import os
import tempfile

import torch
import torch.distributed as dist
from transformers import AutoModelForCausalLM, Trainer, TrainingArguments

model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
tokens = torch.randint(0, 1000, (12, 8), generator=torch.Generator().manual_seed(0))
with tempfile.TemporaryDirectory() as folder:
    arguments = TrainingArguments(folder, use_cpu=True, ddp_backend="gloo", max_steps=3, per_device_train_batch_size=2,
                                  save_strategy="no", report_to=[], disable_tqdm=True, optim="sgd", learning_rate=1e-2)
    loss = Trainer(model, arguments, train_dataset=[{"input_ids": row, "labels": row} for row in tokens]).train()
backend = dist.group.WORLD._get_backend(torch.device("cpu"))
assert (backend.name() == "tutti") == bool(os.environ.get("TORCH_TUTTI_REPLACE")), backend
assert backend._get_sequence_number_for_group() > 10
digest = hashlib.sha256(b"".join(each.detach().numpy().tobytes() for each in model.parameters())).hexdigest()
print(f"rank {dist.get_rank()} passed, with weights {digest} and loss {loss.training_loss}\n", end="", flush=True)
