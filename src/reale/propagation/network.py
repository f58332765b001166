import torch
from torch import Tensor, nn

from reale.propagation.messages import Messages
from reale.propagation.scene import NODE_FEATURES, Scene

WIDTH = 32
ROLE_SCALE = 0.3  # of a role's own output weights
OUTSIDE, EXCLUDED = 3.0, -30.0  # the first score of an answer beyond the neighbourhood; that of a known one
ASKED, KNOWN, HIDDEN, OUTPUT, BEYOND, FIRST_ROUND = range(6)  # a role's vectors


class Network(nn.Module):
    """Messages spread from a query's entities, after NBFNet (Zhu et al. 2021). No entity has a vector of its own.

        state = features · A, plus asked(open role) + known(its role) at the query's entities
        each round: state += relu(state · W + messages(state) / √(its facts) · V)
        score = relu(state · H + hidden(open role)) · (last + output(open role))

    A softmax runs over the neighbourhood and one more place, which stands for every entity beyond it.
    """

    def __init__(self, roles: int, rounds: int) -> None:
        super().__init__()
        vectors = torch.randn(roles, FIRST_ROUND + 2 * rounds, WIDTH)
        vectors *= torch.tensor([1, 0.3, 0.3, 0, 0, *[0.5, 0.5] * rounds])[:, None]
        vectors[:, FIRST_ROUND + 1 :: 2] += 1
        self.roles = nn.Parameter(vectors)
        self.first, self.hidden = nn.Linear(NODE_FEATURES, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.own = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(rounds))
        self.heard = nn.ParameterList(nn.Linear(WIDTH, WIDTH).weight for _ in range(rounds))
        self.last = nn.Parameter(torch.randn(WIDTH) * 0.1)

    def forward(self, scene: Scene) -> tuple[Tensor, Tensor]:
        """The logs of the chances of each node, and of each query's answer being beyond its neighbourhood."""
        query, role, known, known_roles = map(
            torch.from_numpy, (scene.query, scene.role, scene.known_nodes, scene.known_roles)
        )
        vectors = self.roles.unbind(1)
        state = self.first(torch.from_numpy(scene.features()) * 0.3)
        state = state.index_add(0, known, vectors[ASKED][role[query[known]]] + vectors[KNOWN][known_roles])
        scale = torch.bincount(torch.from_numpy(scene.found.slot_nodes), minlength=len(state)).clamp(min=1).rsqrt()
        rounds = zip(self.own, self.heard, vectors[FIRST_ROUND::2], vectors[FIRST_ROUND + 1 :: 2], strict=True)
        for own, heard, leaving, arriving in rounds:
            messages = Messages.apply(state, leaving, arriving, scene.found) * scale[:, None]
            state = state + torch.addmm(own(state), messages, heard.T).relu_()

        hidden = (self.hidden(state) + vectors[HIDDEN][role].index_select(0, query)).relu_()
        scores = (hidden * (self.last + ROLE_SCALE * vectors[OUTPUT][role]).index_select(0, query)).sum(1)
        scores = scores.index_fill(0, torch.from_numpy(scene.other_answers()), EXCLUDED)
        beyond = OUTSIDE + vectors[BEYOND][role, 0]
        peak = beyond.detach().scatter_reduce(0, query, scores.detach(), "amax")
        total = (beyond - peak).exp().index_add(0, query, (scores - peak[query]).exp()).log() + peak
        return scores - total.index_select(0, query), beyond - total
