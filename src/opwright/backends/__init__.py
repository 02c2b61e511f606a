"""The back ends. Each lowers a plan, imports no other, and knows no operator by name."""
