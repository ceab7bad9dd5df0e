"""Views, copies and what as_strided reads are as in the exported model. PyTorch is the oracle."""

import numpy as np
import pytest

import opyard

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
functional = torch.nn.functional
BOTH_FORMS = (False, True)
ANY_SIZE = torch.export.Dim.AUTO


def counting(*sizes):
    return torch.arange(float(np.prod(sizes))).view(sizes)


def channels_last(*sizes):
    return counting(sizes[0], *sizes[2:], sizes[1]).movedim(-1, 1)


def restrided(tensor):
    """The same values, with the dimensions in reverse order in memory and gaps between."""
    room = tensor.new_zeros([*tensor.shape[::-1], 3])[..., 1]
    return room.permute([*range(tensor.dim())][::-1]).copy_(tensor)


def model(forward, **buffers):
    module = type("Case", (torch.nn.Module,), {"forward": forward})()
    for name, buffer in buffers.items():
        module.register_buffer(name, buffer)
    return module


@pytest.fixture
def loaded(tmp_path):
    """Gives a module's programs, with and without the optimiser."""

    def load(module, *args, forms=BOTH_FORMS, dims=None):
        exported = torch.export.export(module, args, dynamic_shapes=dims)
        for decompose in forms:
            path = tmp_path / f"{decompose}.pt2"
            torch.export.save(exported.run_decompositions() if decompose else exported, path)
            yield from (opyard.load(path, optimize=each) for each in (True, False))

    return load


def observed(function, args):
    """The results, and then what has become of the arguments."""
    results = function(*args)
    results = results if isinstance(results, tuple) else (results,)
    return [*map(torch.from_dlpack, results), *args]


def assert_like_eager(programs, module, make_args, *, also_restrided=True):
    wanted = observed(module, make_args())
    for program in programs:
        torch.testing.assert_close(observed(program, make_args()), wanted)
        if also_restrided:
            moved = [restrided(each) for each in make_args()]
            torch.testing.assert_close(observed(program, moved), wanted)


def doubled_if_view(x):
    x.flatten(1).mul_(2)
    return x + 0


def test_a_fused_result_of_one_pixel_stays_row_major(loaded):
    def forward(self, x):
        code = functional.conv2d(x, self.weight)
        return functional.conv_transpose2d(code, self.weight).view(1, -1), code

    module = model(forward, weight=torch.ones(8, 3, 4, 4))
    x = torch.ones(1, 3, 4, 4)
    assert_like_eager(loaded(module, x), module, lambda: [x])


LAYOUT_DECIDES = {
    "width of one": (lambda x: functional.interpolate(x, scale_factor=2), (2, 3, 4, 1)),
    "write to one pixel": (
        lambda x: functional.interpolate(x.clone().relu_(), scale_factor=2),
        (2, 3, 1, 1),
    ),
    "hardtanh of one pixel": (
        lambda x: functional.interpolate(functional.hardtanh(x), scale_factor=2),
        (2, 3, 1, 1),
    ),
    "small volume": (lambda x: functional.conv3d(x, torch.ones(4, 3, 2, 2, 2)), (1, 3, 3, 3, 3)),
    "two volumes": (lambda x: functional.conv3d(x, torch.ones(4, 3, 2, 2, 2)), (2, 3, 3, 3, 3)),
    "line": (lambda x: functional.conv1d(x, channels_last(4, 3, 2)), (2, 3, 5)),
    "power of a number": (lambda x: 1.1**x, (2, 3, 2, 2)),
}


@pytest.mark.parametrize("case", LAYOUT_DECIDES)
def test_a_write_goes_to_a_view_or_a_copy_as_in_eager(loaded, case):
    step, sizes = LAYOUT_DECIDES[case]
    module = model(lambda _, x: doubled_if_view(step(x)))
    programs = loaded(module, channels_last(*sizes), forms=[False])
    assert_like_eager(programs, module, lambda: [channels_last(*sizes)])


def frames(x):
    return x.as_strided((2, 3), (2 * x.stride(0), x.stride(0))) * 1


def written_then_framed(x):
    x[1:].add_(100)
    return frames(x)


def written_through_frames(x):
    x.as_strided((2,), (2 * x.stride(0),), x.storage_offset() + x.stride(0)).zero_()
    return x * 1


EXAMPLES = {
    "gaps": (frames, lambda: counting(8, 2)[:, 0]),
    "gaps and an offset": (written_then_framed, lambda: counting(8, 3)[:, 1]),
    "a write by position": (written_through_frames, lambda: counting(12)[2:]),
    "a write to a row": (
        lambda x: x.as_strided((3,), (1,)).mul_(2) + 0,
        lambda: counting(6, 3)[2::3],
    ),
    "an offset": (lambda x: x.as_strided((2,), (2,), 5) * 1, lambda: counting(9)[4:]),
    "rows with gaps": (doubled_if_view, lambda: counting(2, 3, 4)[..., :3]),
    "rows that join": (doubled_if_view, lambda: counting(2, 3, 4)[..., ::2]),
    "a sliver": (lambda x: x.contiguous().add_(1), lambda: counting(3, 1000)[:, 5]),
}


@pytest.mark.parametrize("case", EXAMPLES)
def test_an_input_lies_as_its_example_did(loaded, case):
    function, make = EXAMPLES[case]
    module = model(lambda _, x: function(x))
    assert_like_eager(loaded(module, make()), module, lambda: [make()])


def test_gaps_are_kept_at_other_sizes(loaded):
    module = model(lambda _, x: (doubled_if_view(x), x.as_strided(x.shape, x.stride()) * 1))
    dims = ({0: ANY_SIZE, 2: ANY_SIZE},)
    programs = loaded(module, counting(4, 3, 7)[..., :5], dims=dims, forms=[False])
    assert_like_eager(programs, module, lambda: [counting(2, 3, 12)[..., :9]])


def test_a_decomposed_program_views_a_volume_that_is_channels_last(loaded):
    module = model(
        lambda self, x: functional.conv3d(x, self.weight).flatten(1) + 1,
        weight=torch.ones(4, 3, 2, 2, 2),
    )
    x = channels_last(2, 3, 3, 3, 3)
    assert_like_eager(loaded(module, x), module, lambda: [x])


def test_a_write_to_a_part_of_a_buffer(loaded):
    def forward(self, x):
        self.cache[1][:, 2:3] = x
        return self.cache * 1

    programs = loaded(model(forward, cache=counting(4, 3, 8)), counting(3, 1))
    assert_like_eager(programs, model(forward, cache=counting(4, 3, 8)), lambda: [counting(3, 1)])


@pytest.mark.parametrize("make", [lambda: counting(8, 2)[:, 0], lambda: counting(8, 2)[:, 1]])
def test_reading_between_the_elements_needs_the_examples_strides(loaded, make):
    module = model(lambda _, x: x.as_strided((4,), (1,), x.storage_offset() + 1) * 1)
    programs = list(loaded(module, make()))
    assert_like_eager(programs, module, lambda: [make()], also_restrided=False)
    with pytest.raises(ValueError, match=r'"x".*needs the strides \[2\].*outside the input'):
        programs[0](make().contiguous())


def test_an_expanded_example_takes_any_values(loaded):
    def forward(_, x):
        return x.contiguous().add_(1), (x * 2).permute(0, 2, 3, 1).view(-1)

    example = channels_last(1, 3, 2, 2).expand(2, -1, -1, -1)
    module, full = model(forward), counting(2, 3, 2, 2)
    programs = list(loaded(module, example))
    assert_like_eager(programs, module, lambda: [example])
    wanted = [full + 1, (full * 2).permute(0, 2, 3, 1).flatten(), full]
    for program in programs:
        torch.testing.assert_close(observed(program, [full.clone()]), wanted)


def test_a_view_of_the_bits_takes_any_layout(loaded):
    module = model(lambda _, x: x.view(torch.int32) + 1)
    programs = list(loaded(module, counting(1, 4).expand(4, -1)))
    assert_like_eager(programs, module, lambda: [counting(8, 4)[4:]])


def test_weights_keep_their_strides_and_offsets(loaded):
    def forward(self, x):
        self.state[1:].add_(x[0])
        return frames(self.column) + x, self.rows.reshape(-1)[:3] * x, frames(self.state)

    def make():
        column, state = counting(8, 2)[:, 1], counting(8, 3)[:, 2]
        return model(forward, column=column, rows=counting(3).expand(2, 3), state=state)

    programs = loaded(make(), counting(3) + 1)
    assert_like_eager(programs, make(), lambda: [counting(3) + 1], also_restrided=False)


def test_a_buffer_that_is_returned_keeps_its_dtype(loaded):
    def make():
        return model(lambda self, x: self.seen.copy_(x > 1), seen=torch.zeros(3))

    assert_like_eager(loaded(make(), counting(3)), make(), lambda: [counting(3)])


def test_folding_leaves_a_view_that_does_not_fit_to_the_run(loaded):
    def forward(self, x):
        self.flags[:] = 5  # decomposed, the 5 itself stands for the buffer
        return self.flags.view(2, 2), x * 1

    for program in loaded(model(forward, flags=torch.zeros(4)), counting(2), forms=[True]):
        with pytest.raises(ValueError, match=r"shape \[\] cannot take the shape \[2, 2\]"):
            program(counting(2))


PAIRS = {
    "the same strided tensor": lambda base: [base[:2, :2].t()] * 2,
    "a matrix and its transpose": lambda base: [base[:2, :2], base[:2, :2].t()],
    "shifted": lambda base: [base[:2, :2], base[1:3, 1:3]],
    "interleaved": lambda base: [base[:2, ::2], base[:2, 1::2]],
    "one dense, one not": lambda base: [base[0].view(2, 2), base[:2, :2]],
}


@pytest.mark.parametrize("case", PAIRS)
def test_inputs_that_overlap_see_each_others_writes(loaded, case):
    module = model(lambda _, x, y: x.add_(1) * 1 + y.mul_(2) + x)
    programs = loaded(module, torch.zeros(2, 2), torch.zeros(2, 2), forms=[False])
    assert_like_eager(programs, module, lambda: PAIRS[case](counting(4, 4)), also_restrided=False)


def test_inputs_that_only_interleave_are_laid_out_as_their_examples(loaded):
    module = model(lambda _, x, y: x.view(-1).add_(1) + y.view(-1))
    for program in loaded(module, torch.zeros(2, 2), torch.zeros(2, 2)):
        base = counting(2, 4)
        assert program(base[:, :2], base[:, 2:]).tolist() == [3, 5, 11, 13]
        assert base.tolist() == [[1, 2, 2, 3], [5, 6, 6, 7]]


def test_outputs_share_memory_with_an_input_only_as_in_eager(loaded):
    module = model(lambda _, x: (x.add_(1), x[0], x.clone(), x.t().contiguous()))
    for program in loaded(module, torch.zeros(2, 3), forms=[False]):
        x = np.zeros((2, 3), np.float32)
        shared = [np.shares_memory(each.numpy(), x) for each in program(x)]
        assert shared == [True, True, False, False]


def test_an_input_that_is_returned_shows_a_later_write_through_another(loaded):
    module = model(lambda _, x, y: (x.mul_(3), y.add_(1))[0])
    example = torch.zeros(2), torch.zeros(1)
    oracle = torch.export.export(module, example).run_decompositions().module()
    base = counting(2) + 1
    expected = oracle(base, base[:1]).tolist()
    for program in loaded(module, *example, forms=[True]):
        base = counting(2) + 1
        assert program(base, base[:1]).tolist() == base.tolist() == expected == [2, 6]
