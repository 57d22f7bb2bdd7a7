"""PPO's, SAC's and DQN's losses on small perceptrons, in NumPy, with their gradients written out.

With such networks, torch spends more on dispatching and recording each operation than on its sums. Arrays here are
float32 and `[features, batch]`, so that every loop runs along the batch. A function returns its value together with a
*pullback*, which takes the gradient of the value and gives those of the arguments.
"""
