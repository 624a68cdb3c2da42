import unittest

from names import initials
from prices import shipping


class ShopTest(unittest.TestCase):
    def test_shipping(self):
        self.assertEqual(shipping(20), 5)
        self.assertEqual(shipping(80), 0)

    def test_initials(self):
        self.assertEqual(initials("Ada Sample"), "AS")
