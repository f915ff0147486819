"""What `isobit.torch.repeatable` is made of. See docs/repeatable-torch.md."""
