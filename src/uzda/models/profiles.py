"""What differs between providers, as data."""

from msgspec import Struct
from msgspec.structs import replace

from uzda.models.schemas import FLAT, FULL, OPENAPI, PLAIN, Dialect
from uzda.types import Json

BEARER = "Authorization: Bearer {}"
PDF = "application/pdf"
_PHOTOS = ("image/png", "image/jpeg")
_IMAGES = (*_PHOTOS, "image/webp", "image/gif")


class Profile(Struct, frozen=True):
    url: str
    """The default base URL. One that is https belongs to a service, which wants a key."""
    url_env: str
    keys: dict[str, str]
    """The variables that may hold the key, each with its header. The first that is set counts."""
    adapter: str = "openai:OpenAI"
    path: str = "/chat/completions"
    headers: dict[str, str] = {}
    env_headers: dict[str, str] = {}
    """Headers that are sent if their variable is set."""
    ca_env: str = ""
    full_name: str = ""
    """How a short name of a model becomes a URI, from `{name}` and environment variables."""
    seller: str = ""
    """Its id in genai-prices. Without one, only a `price` setting gives a cost."""
    dialect: Dialect = FULL
    files: tuple[str, ...] = ()
    alternates: bool = False
    """Whether a user's message may follow only the assistant's."""
    forces: bool = True
    """Whether it can be made to call a tool."""
    caches: str | None = None
    """How the names of the models that want cache breakpoints begin."""
    embeddings: str | None = "/embeddings"
    """The path of its embeddings, in OpenAI's protocol."""
    embeds_at_once: int = 64

    # The rest concerns Chat Completions.
    max_tokens: str = "max_tokens"
    echo: tuple[str, ...] = ()
    """The fields of a reply that go back with its calls."""
    unsigned_turn: dict[str, Json] = {}
    """Fields that it demands of every reply in the history, with what stands in when another model wrote that."""
    unsigned_call: dict[str, Json] = {}
    """The same for the first call of a reply."""
    pdf_as_image: bool = False


_OPENAI = Profile(
    "https://api.openai.com/v1",
    "OPENAI_BASE_URL",
    {"OPENAI_API_KEY": BEARER},
    env_headers={"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"},
    seller="openai",
    files=(*_IMAGES, PDF),
    max_tokens="max_completion_tokens",
    echo=("reasoning_content", "reasoning_details", "extra_content"),  # any server may be behind this name
)

PROFILES = {
    "openai": _OPENAI,
    "responses": replace(_OPENAI, adapter="responses:Responses", path="/responses"),
    "azure": replace(
        _OPENAI,
        url="",
        url_env="AZURE_OPENAI_ENDPOINT",
        keys={"AZURE_OPENAI_AD_TOKEN": BEARER, "AZURE_OPENAI_API_KEY": "api-key: {}"},
        path="/openai/v1/chat/completions",
        embeddings="/openai/v1/embeddings",
        env_headers={},
        seller="azure",
    ),
    "anthropic": Profile(
        "https://api.anthropic.com",
        "ANTHROPIC_BASE_URL",
        {"ANTHROPIC_API_KEY": "X-Api-Key: {}", "ANTHROPIC_AUTH_TOKEN": BEARER},
        adapter="anthropic:Anthropic",
        path="/v1/messages",
        headers={"anthropic-version": "2023-06-01"},
        seller="anthropic",
        files=(*_IMAGES, PDF),
        caches="",
        embeddings=None,
    ),
    "gemini": Profile(
        "https://generativelanguage.googleapis.com",
        "GOOGLE_GEMINI_BASE_URL",
        {"GOOGLE_API_KEY": BEARER, "GEMINI_API_KEY": BEARER},
        path="/v1beta/openai/chat/completions",
        embeddings="/v1beta/openai/embeddings",
        seller="google",
        dialect=OPENAPI,
        files=(*_PHOTOS, "image/webp", PDF),
        echo=("extra_content",),
        unsigned_call={"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}},
        pdf_as_image=True,
    ),
    "deepseek": Profile(
        "https://api.deepseek.com",
        "DEEPSEEK_BASE_URL",
        {"DEEPSEEK_API_KEY": BEARER},
        embeddings=None,
        seller="deepseek",
        alternates=True,
        echo=("reasoning_content",),
        unsigned_turn={"reasoning_content": ""},
    ),
    "openrouter": Profile(
        "https://openrouter.ai/api/v1",
        "OPENROUTER_BASE_URL",
        {"OPENROUTER_API_KEY": BEARER},
        seller="openrouter",
        dialect=FLAT,
        files=(*_IMAGES, PDF),
        caches="anthropic/",
        echo=("reasoning_details",),
    ),
    "vllm": Profile(
        "http://127.0.0.1:8000/v1",
        "VLLM_BASE_URL",
        {"VLLM_API_KEY": BEARER},
        files=_IMAGES,
        alternates=True,  # as some chat templates demand
        echo=("reasoning_content", "reasoning"),
    ),
    "yandex": Profile(
        "https://llm.api.cloud.yandex.net/v1",
        "YANDEX_BASE_URL",
        {"YC_API_KEY": BEARER, "YC_IAM_TOKEN": BEARER},
        env_headers={"OpenAI-Project": "YC_FOLDER_ID"},
        full_name="gpt://{YC_FOLDER_ID}/{name}",
        dialect=FLAT,
        files=_PHOTOS,
        alternates=True,
        forces=False,
        embeds_at_once=1,
    ),
    "gigachat": Profile(
        "https://api.giga.chat/v1",
        "GIGACHAT_BASE_URL",
        {"GIGACHAT_CREDENTIALS": "Authorization: Basic {}", "GIGACHAT_ACCESS_TOKEN": BEARER},
        adapter="gigachat:GigaChat",
        ca_env="GIGACHAT_CA_BUNDLE_FILE",
        dialect=PLAIN,
        alternates=True,
        echo=("functions_state_id",),
    ),
    "ollama": Profile(
        "127.0.0.1",
        "OLLAMA_HOST",
        {"OLLAMA_API_KEY": BEARER},
        adapter="ollama:Ollama",
        path="/api/chat",
        embeddings="/v1/embeddings",
        dialect=FLAT,
        files=(*_PHOTOS, "image/webp"),
    ),
}
