/* x86-64, in Intel's syntax. Capstone 4 lacks instructions that glibc's string functions use. */
#include "lib/base/shared_library.h"
#include "lib/disassembly/disassembler.h"

#include <Zydis/Zydis.h>
#include <elf.h>

static typeof(ZydisDecoderInit) *decoder_init;
static typeof(ZydisDecoderDecodeFull) *decode_full;
static typeof(ZydisFormatterInit) *formatter_init;
static typeof(ZydisFormatterSetProperty) *set_property;
static typeof(ZydisFormatterFormatInstruction) *format_instruction;
static ZydisDecoder decoder;
static ZydisFormatter formatter;

static int load(struct error *error)
{
	static const struct shared_function functions[] = {
		{ "ZydisDecoderInit", &decoder_init },
		{ "ZydisDecoderDecodeFull", &decode_full },
		{ "ZydisFormatterInit", &formatter_init },
		{ "ZydisFormatterSetProperty", &set_property },
		{ "ZydisFormatterFormatInstruction", &format_instruction },
		{ 0 },
	};
	AUTO(free)
	char *file = str_format("libZydis.so.%u.%u", (unsigned)ZYDIS_VERSION_MAJOR(ZYDIS_VERSION),
				(unsigned)ZYDIS_VERSION_MINOR(ZYDIS_VERSION));

	if (format_instruction)
		return 0;

	int err =
		shared_library_load(&(struct shared_library){ { file }, "install Zydis", functions }, error);

	if (err)
		return err;
	decoder_init(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	formatter_init(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
	set_property(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
	set_property(&formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED);
	set_property(&formatter, ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED);
	set_property(&formatter, ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED);
	return 0;
}

static bool decode(struct cursor code, struct instruction_text *ret)
{
	ZydisDecodedInstruction decoded;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];

	if (ZYAN_FAILED(
		    decode_full(&decoder, code.data + code.offset, cursor_left(&code), &decoded, operands)))
		return false;
	ret->size = decoded.length;
	ret->is_call = decoded.mnemonic == ZYDIS_MNEMONIC_CALL;
	if (decoded.raw.imm[0].is_relative)
		ret->target = ret->address + decoded.length + decoded.raw.imm[0].value.s;
	return ZYAN_SUCCESS(format_instruction(&formatter, &decoded, operands, decoded.operand_count_visible,
					       ret->text, sizeof(ret->text), ret->address, NULL));
}

const struct disassembler zydis_disassembler = { EM_X86_64, 1, load, decode };
